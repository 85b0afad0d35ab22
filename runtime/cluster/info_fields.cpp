#include "runtime/cluster/info_fields.hpp"

#include "runtime/core/date_text.hpp"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

const ScanResult* scanned(const GraphInfo& graph, Scan::Figure figure, const TableId& table) {
  const auto found = graph.scans.find({figure, table});
  return found == graph.scans.end() ? nullptr : &found->second;
}

/// It has no range if there is no time.
void add_time_range(const GraphInfo& graph, const TableId& table, bool are_dates, Json& owner) {
  const ScanResult* times = scanned(graph, Scan::Figure::times, table);
  if (times == nullptr || (!times->is_left_out && times->least > times->most)) return;
  Json& range = owner["time_range"];
  if (times->is_left_out) return;
  range = {{"min", times->least}, {"max", times->most}};
  if (const auto digits = graph.schema.time_unit.digits; digits && are_dates) {
    range["min_date"] = time_as_date(times->least, *digits);
    range["max_date"] = time_as_date(times->most, *digits);
  }
}

Json features_json(const GraphInfo& graph, TableId table, const FeatureList& features,
                   const auto& totals) {
  Json all = Json::object();
  for (table.feature = 0; table.feature < features.items.size(); ++table.feature) {
    const Feature& feature = features.items[table.feature];
    const std::uint64_t count = totals.features.at(table.feature);
    Json json{
        {"dtype", name_of(feature.type.dtype)}, {"shape", feature.type.shape}, {"count", count}};
    if (feature.is_date) json["is_date"] = true;
    if (feature.is_int8) json["store"] = "int8";
    if (feature.kind != ColumnKind::none) json["kind"] = name_of(feature.kind);
    if (graph.storage) json["missing"] = totals.count - std::min(count, totals.count);
    if (const ScanResult* nans = scanned(graph, Scan::Figure::nans, table))
      json["with_nan"] = nans->is_left_out ? Json() : Json(nans->count);
    add_time_range(graph, table, feature.is_date, json);
    all[feature.name] = std::move(json);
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
Json histogram_json(const ScanResult& degrees, std::uint64_t nodes) {
  const auto row = [](std::uint64_t min, std::uint64_t max, std::uint64_t count) {
    return Json{{"min", min}, {"max", max}, {"nodes", count}};
  };
  Json rows = Json::array({row(0, 0, nodes - degrees.count)});
  for (std::size_t i = 0; i < degrees.histogram.size(); ++i)
    rows.push_back(row(std::uint64_t{1} << i, (std::uint64_t{2} << i) - 1, degrees.histogram[i]));
  return rows;
}

/// Among all the nodes of the type at that end, with or without an edge.
void add_degrees(const GraphInfo& graph, std::size_t type, Direction direction, Json& owner) {
  const ScanResult* degrees =
      scanned(graph, Scan::Figure::degrees, TableId::lists(type, direction));
  if (degrees == nullptr) return;
  const bool is_in = direction == Direction::in;
  const EdgeType& edges = graph.schema.edge_types[type];
  const std::uint64_t nodes = graph.totals.nodes[is_in ? edges.destination : edges.source].count;
  const double mean = static_cast<double>(graph.totals.edges[type].count) /
                      static_cast<double>(std::max<std::uint64_t>(nodes, 1));
  Json summary{{"min", nullptr}, {"mean", mean}, {"max", nullptr}};
  Json histogram;
  if (!degrees->is_left_out) {
    summary["min"] = degrees->count < nodes || nodes == 0 ? 0 : degrees->least;
    summary["max"] = std::max<std::int64_t>(degrees->most, 0);
    histogram = histogram_json(*degrees, nodes);
  }
  owner["degree"][is_in ? "in" : "out"] = std::move(summary);
  owner[is_in ? "in_degrees" : "out_degrees"] = std::move(histogram);
}

Json node_type_json(const GraphInfo& graph, std::size_t type) {
  const NodeType& nodes = graph.schema.node_types[type];
  const NodeTotals& totals = graph.totals.nodes[type];
  Json json{
      {"nodes", totals.count},
      {"id_kind", name_of(nodes.id_kind)},
      {"features", features_json(graph, TableId::node_feature(type, 0), nodes.features, totals)}};
  if (nodes.table) json["table"] = table_json(*nodes.table);
  return json;
}

Json edge_type_json(const GraphInfo& graph, std::size_t type) {
  const EdgeType& edges = graph.schema.edge_types[type];
  const EdgeTotals& totals = graph.totals.edges[type];
  Json json{
      {"edges", totals.count},
      {"weight_sum", totals.weight_sum},
      {"weighted", edges.weighted},
      {"timed", edges.timed},
      {"features", features_json(graph, TableId::edge_feature(type, 0), edges.features, totals)}};
  add_time_range(graph, TableId::lists(type, Direction::in), graph.schema.time_unit.edges_are_dates,
                 json);
  add_degrees(graph, type, Direction::in, json);
  add_degrees(graph, type, Direction::out, json);
  return json;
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

/// A sum that lacks a server is null, as it would pass for the whole.
void add_storage(const StorageInfo& storage, Json& json) {
  json["tags"] = storage.tags;
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < storage.disk_bytes.size(); ++i) {
    const std::optional<std::uint64_t> bytes = storage.disk_bytes[i];
    sum += bytes.value_or(0);
    if (json.contains("servers")) json["servers"][i]["disk_bytes"] = bytes ? Json(*bytes) : Json();
  }
  const bool is_whole =
      std::ranges::all_of(storage.disk_bytes, [](const auto& bytes) { return bytes.has_value(); });
  json["disk_bytes"] = is_whole ? Json(sum) : Json();
}

}  // namespace

std::size_t incoming_partitions(const ServerStatus& server) {
  return server.roster->assigned_to(server.rank).size() -
         server.roster->held_by(server.rank).size();
}

std::string time_as_date(std::int64_t time, int digits) {
  absl::Duration unit = absl::Seconds(1);
  for (int i = 0; i < digits; ++i) unit /= 10;
  return format_date(unit * time);
}

Json info_fields(const GraphInfo& graph) {
  const Schema& schema = graph.schema;
  Json node_types = Json::object();
  std::uint64_t nodes = 0;
  for (std::size_t i = 0; i < schema.node_types.size(); ++i) {
    nodes += graph.totals.nodes[i].count;
    node_types[schema.node_types[i].name] = node_type_json(graph, i);
  }
  Json edge_types = Json::object();
  EdgeTotals edges;
  for (std::size_t i = 0; i < schema.edge_types.size(); ++i) {
    edges.count += graph.totals.edges[i].count;
    edges.weight_sum += graph.totals.edges[i].weight_sum;
    edge_types[schema.edge_types[i].name.to_string()] = edge_type_json(graph, i);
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
  if (graph.storage) add_storage(*graph.storage, json);
  return json;
}

std::string to_json(const GraphInfo& info) { return info_fields(info).dump(2); }

}  // namespace shoal
