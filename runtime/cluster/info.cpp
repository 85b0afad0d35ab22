#include "runtime/cluster/info.hpp"

#include <fmt/format.h>

#include "runtime/cluster/info_fields.hpp"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view not_counted = "not counted";

std::string time_range_text(const Json& range) {
  if (range.is_null()) return fmt::format("(range {})", not_counted);
  if (range.contains("min_date")) {
    return fmt::format("from {} to {}", range["min_date"].get<std::string>(),
                       range["max_date"].get<std::string>());
  }
  const std::int64_t min = range["min"];
  const std::int64_t max = range["max"];
  std::string text = fmt::format("from {} to {}", min, max);
  if (const auto digits = likely_time_digits(min); digits && digits == likely_time_digits(max)) {
    text += fmt::format(" (as {} since 1970: {} to {})", time_unit_name(*digits),
                        time_as_date(min, *digits), time_as_date(max, *digits));
  }
  return text;
}

/// Of the nodes or edges, as `owner` says.
std::string missing_text(const Json& feature, std::string_view owner) {
  if (!feature.contains("missing")) return "";
  std::string text;
  if (feature["missing"] != 0) text += ", no value for " + counted(feature["missing"], owner);
  const Json with_nan = feature.value("with_nan", Json(0));
  if (with_nan.is_null()) return fmt::format("{}, NaN {}", text, not_counted);
  if (with_nan != 0) text += ", NaN in " + counted(with_nan, owner);
  return text.empty() ? ", none missing" : text;
}

std::string features_text(const Json& features, std::string_view owner) {
  std::string text;
  for (const auto& [name, feature] : features.items()) {
    const ValueType type{dtype_named(feature["dtype"].get<std::string>()), feature["shape"]};
    text += fmt::format("    {}: {}", printable(name),
                        feature.contains("is_date") ? "date" : type.to_string());
    if (feature.contains("store")) text += Feature::int8_suffix;
    if (feature.contains("time_range")) text += " " + time_range_text(feature["time_range"]);
    if (feature.contains("kind")) text += ", " + feature["kind"].get<std::string>();
    text += missing_text(feature, owner) + '\n';
  }
  return text;
}

std::string histogram_text(const Json& rows) {
  constexpr std::uint64_t bar_max = 40;
  std::uint64_t most = 1;
  for (const Json& row : rows) most = std::max(most, row["nodes"].get<std::uint64_t>());
  const std::size_t width = std::max<std::size_t>(with_commas(most).size(), 5);
  std::string text = fmt::format("    {:>17}  {:>{}}\n", "incoming edges", "nodes", width);
  for (const Json& row : rows) {
    const std::uint64_t nodes = row["nodes"];
    std::string range = with_commas(row["min"]);
    if (row["max"] != row["min"]) range += "-" + with_commas(row["max"]);
    text += fmt::format("    {:>17}  {:>{}}{}", range, with_commas(nodes), width,
                        nodes > 0 ? "  " : "");
    for (std::uint64_t i = 0; i < divide_up(nodes * bar_max, most); ++i) text += "█";
    text += '\n';
  }
  return text;
}

std::string degrees_text(const Json& type) {
  std::string text;
  for (const char* direction : {"out", "in"}) {
    const Json& degree = type["degree"][direction];
    const double mean = degree["mean"];
    text += fmt::format("    {}-degree: mean {}, ", direction,
                        mean < 1 ? fmt::format("{:.2g}", mean) : fmt::format("{:.1f}", mean));
    text += degree["max"].is_null() ? fmt::format("min and max {}\n", not_counted)
                                    : fmt::format("min {}, max {}\n", with_commas(degree["min"]),
                                                  with_commas(degree["max"]));
  }
  // Where all are alike, as for most foreign keys, bars would add nothing.
  const Json& in = type["degree"]["in"];
  return in["min"] == in["max"] ? text : text + histogram_text(type["in_degrees"]);
}

std::string edge_type_text(const std::string& name, const Json& type) {
  std::string text = fmt::format("  {}: {} edges", printable(name), with_commas(type["edges"]));
  if (type["weighted"])
    text += fmt::format(", weights summing to {:.9g}", type["weight_sum"].get<double>());
  if (type["timed"]) text += ", with times";
  if (type.contains("time_range")) text += " " + time_range_text(type["time_range"]);
  text += '\n' + features_text(type["features"], "edge");
  return type.contains("degree") && type["edges"] != 0 ? text + degrees_text(type) : text;
}

std::string storage_text(const StorageInfo& storage, bool is_cluster) {
  std::uint64_t bytes = 0;
  std::size_t directories = 0;
  for (const auto& own : storage.disk_bytes) {
    bytes += own.value_or(0);
    directories += own ? 1 : 0;
  }
  std::string text = "Size on disk: " + format_bytes(bytes);
  if (is_cluster) {
    text += fmt::format(", on {} of {}", directories, counted(storage.disk_bytes.size(), "server"));
  }
  std::vector<std::string> tags;
  tags.reserve(storage.tags.size());
  for (const auto& [name, version] : storage.tags)
    tags.push_back(fmt::format("{} (version {})", printable(name), version));
  if (tags.empty()) tags.emplace_back("none");
  return fmt::format("{}\nTags: {}\n", text, fmt::join(tags, ", "));
}

}  // namespace

std::vector<std::string> cluster_notes(const std::vector<ServerStatus>& servers) {
  const Roster& roster = *servers.at(0).roster;
  std::vector<std::string> notes;
  if (!roster.is_fixed() && std::ranges::none_of(servers, &ServerStatus::is_leader))
    notes.emplace_back("There is no leader, so writes wait.");
  if (const std::size_t moving = roster.moving(); moving > 0)
    notes.push_back(fmt::format("Moving {}.", counted(moving, "partition")));
  if (const std::size_t missing = missing_replicas(servers); missing > 0)
    notes.push_back(fmt::format("Missing {} of partitions.", counted(missing, "replica")));
  for (const ServerStatus& server : servers) {
    if (!server.etcd_problem.empty() && !contains(notes, server.etcd_problem))
      notes.push_back(server.etcd_problem);
  }
  return notes;
}

std::string to_text(const std::vector<ServerStatus>& servers) {
  if (servers.empty()) return "";
  const Roster& roster = *servers[0].roster;
  std::string text = fmt::format("Servers, with each of {} partitions on {} of them:\n",
                                 roster.partitions.size(), roster.replicas);
  for (const ServerStatus& server : servers) {
    text += fmt::format("  {} at {}: {}", server.rank, printable(server.member().address),
                        server.shown_state());
    if (!server.problem.empty()) {
      text += fmt::format(". {}\n", server.problem);
      continue;
    }
    text += fmt::format(", version {}, {} partitions, {} nodes, {} edges", server.version,
                        roster.held_by(server.rank).size(), with_commas(server.nodes),
                        with_commas(server.edges));
    if (const std::size_t incoming = incoming_partitions(server); incoming > 0)
      text += ", receiving " + counted(incoming, "partition");
    if (server.member().is_draining) text += ", draining";
    text += server.is_leader ? ", leader\n" : "\n";
  }
  for (const std::string& note : cluster_notes(servers)) text += note + '\n';
  return text;
}

std::string to_text(const GraphInfo& graph) {
  const Json info = info_fields(graph);
  std::string text = fmt::format("Version {}: {} nodes, {} edges\n", graph.version,
                                 with_commas(info["nodes"]), with_commas(info["edges"]));
  for (const auto& [name, type] : info["node_types"].items()) {
    text += fmt::format("  {}: {} nodes, {} ids\n", printable(name), with_commas(type["nodes"]),
                        type["id_kind"].get<std::string>());
    text += features_text(type["features"], "node");
  }
  for (const auto& [name, type] : info["edge_types"].items()) text += edge_type_text(name, type);
  if (info.contains("time_unit")) {
    text += fmt::format("  Dates are in UTC, and count {} since 1970.\n",
                        info["time_unit"].get<std::string>());
  }
  if (std::ranges::any_of(graph.scans, [](const auto& scan) { return scan.second.is_left_out; })) {
    text += fmt::format(
        "  Some figures are {}, as they would take reading over {}. Pass --full for them.\n",
        not_counted, format_bytes(quick_scan_bytes));
  }
  if (graph.storage) text += storage_text(*graph.storage, !graph.servers.empty());
  return text + to_text(graph.servers);
}

}  // namespace shoal
