#include "runtime/cluster/info.hpp"

#include <numeric>

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

Json features_json(const FeatureList& features, const std::vector<std::uint64_t>& counts) {
  Json all = Json::object();
  for (std::size_t i = 0; i < features.items.size(); ++i) {
    const Feature& feature = features.items[i];
    all[feature.name] = {{"dtype", name_of(feature.type.dtype)},
                         {"shape", feature.type.shape},
                         {"count", counts.at(i)}};
    if (feature.is_date) all[feature.name]["is_date"] = true;
    if (feature.is_int8) all[feature.name]["store"] = "int8";
    if (feature.kind != ColumnKind::none) all[feature.name]["kind"] = name_of(feature.kind);
  }
  return all;
}

Json table_json(const TableSpec& table) {
  Json links = Json::object();
  for (const auto& [column, parent] : table.links) links[column] = parent;
  return {
      {"key", table.key}, {"links", links}, {"time", table.is_timed() ? Json(table.time) : Json()}};
}

/// Rows for degree 0, 1, 2 to 3, 4 to 7 and so on, up to the last that has a node.
Json degrees_json(const std::vector<std::uint64_t>& counts, std::uint64_t nodes) {
  const auto row = [](std::uint64_t min, std::uint64_t max, std::uint64_t count) {
    return Json{{"min", min}, {"max", max}, {"nodes", count}};
  };
  Json rows = Json::array({row(0, 0, nodes - std::reduce(counts.begin(), counts.end()))});
  for (std::size_t i = 0; i < counts.size(); ++i)
    rows.push_back(row(std::uint64_t{1} << i, (std::uint64_t{2} << i) - 1, counts[i]));
  return rows;
}

std::size_t incoming_partitions(const ServerStatus& server) {
  return server.roster->assigned_to(server.rank).size() -
         server.roster->held_by(server.rank).size();
}

Json server_json(const ServerStatus& server) {
  Json json{{"rank", server.rank},
            {"address", server.member().address},
            {"state", server.shown_state()},
            {"leader", server.is_leader},
            {"partitions", server.roster->held_by(server.rank).size()}};
  if (!server.roster->is_fixed()) {
    json["incoming_partitions"] = incoming_partitions(server);
    json["draining"] = server.member().is_draining;
    json["moved_bytes"] = server.moved_bytes;
  }
  if (!server.problem.empty()) json["problem"] = server.problem;
  if (!server.etcd_problem.empty()) json["etcd_problem"] = server.etcd_problem;
  if (!server.is_down()) {
    json.update({{"version", server.version}, {"nodes", server.nodes}, {"edges", server.edges}});
  }
  return json;
}

Json describe(const GraphInfo& graph) {
  const Schema& schema = graph.schema;
  Json node_types = Json::object();
  std::uint64_t nodes = 0;
  for (std::size_t i = 0; i < schema.node_types.size(); ++i) {
    const NodeType& type = schema.node_types[i];
    nodes += graph.totals.nodes[i].count;
    node_types[type.name] = {
        {"nodes", graph.totals.nodes[i].count},
        {"id_kind", name_of(type.id_kind)},
        {"features", features_json(type.features, graph.totals.nodes[i].features)}};
    if (type.table) node_types[type.name]["table"] = table_json(*type.table);
  }
  Json edge_types = Json::object();
  EdgeTotals edges;
  for (std::size_t i = 0; i < schema.edge_types.size(); ++i) {
    const EdgeType& type = schema.edge_types[i];
    const EdgeTotals& totals = graph.totals.edges[i];
    edges.count += totals.count;
    edges.weight_sum += totals.weight_sum;
    edge_types[type.name.to_string()] = {
        {"edges", totals.count},
        {"weight_sum", totals.weight_sum},
        {"weighted", type.weighted},
        {"timed", type.timed},
        {"features", features_json(type.features, totals.features)}};
    if (graph.has_degrees) {
      edge_types[type.name.to_string()]["in_degrees"] =
          degrees_json(totals.in_degrees, graph.totals.nodes[type.destination].count);
    }
  }
  Json json{{"version", graph.version},
            {"nodes", nodes},
            {"edges", edges.count},
            {"weight_sum", edges.weight_sum},
            {"partitions", graph.layout.partitions},
            {"node_types", node_types},
            {"edge_types", edge_types}};
  if (schema.time_unit.digits) json["time_unit"] = time_unit_name(*schema.time_unit.digits);
  if (!graph.servers.empty()) {
    json["replicas"] = graph.layout.replicas;
    json["moving_partitions"] = graph.servers[0].roster->moving();
    json["missing_replicas"] = missing_replicas(graph.servers);
  }
  for (const ServerStatus& server : graph.servers) json["servers"].push_back(server_json(server));
  return json;
}

std::string features_text(const Json& features, std::uint64_t owners) {
  std::string text;
  for (const auto& [name, feature] : features.items()) {
    const ValueType type{dtype_named(feature["dtype"].get<std::string>()), feature["shape"]};
    text +=
        fmt::format("    {}: {}", name, feature.contains("is_date") ? "date" : type.to_string());
    if (feature.contains("store")) text += Feature::int8_suffix;
    if (feature.contains("kind")) text += ", " + feature["kind"].get<std::string>();
    if (feature["count"] != owners) text += ", set for " + with_commas(feature["count"]);
    text += '\n';
  }
  return text;
}

std::string degrees_text(const Json& rows) {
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

}  // namespace

std::string to_json(const GraphInfo& info) { return describe(info).dump(2); }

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
  const Json info = describe(graph);
  std::string text = fmt::format("Version {}: {} nodes, {} edges\n", graph.version,
                                 with_commas(info["nodes"]), with_commas(info["edges"]));
  for (const auto& [name, type] : info["node_types"].items()) {
    text += fmt::format("  {}: {} nodes, {} ids\n", name, with_commas(type["nodes"]),
                        type["id_kind"].get<std::string>());
    text += features_text(type["features"], type["nodes"]);
  }
  for (const auto& [name, type] : info["edge_types"].items()) {
    text += fmt::format("  {}: {} edges", name, with_commas(type["edges"]));
    if (type["weighted"]) {
      text += fmt::format(", weights summing to {:.9g}", type["weight_sum"].get<double>());
    }
    text += type["timed"] ? ", with times\n" : "\n";
    text += features_text(type["features"], type["edges"]);
    if (graph.has_degrees && type["edges"] != 0) text += degrees_text(type["in_degrees"]);
  }
  if (info.contains("time_unit"))
    text += fmt::format("  Dates count {} since 1970.\n", info["time_unit"].get<std::string>());
  return text + to_text(graph.servers);
}

}  // namespace shoal
