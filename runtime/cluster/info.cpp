#include "runtime/cluster/info.hpp"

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
  }
  return all;
}

Json server_json(const ServerStatus& server) {
  Json json{{"rank", server.rank},
            {"address", server.peers.at(server.rank)},
            {"state", server.state},
            {"partitions", server.layout.held_by(server.rank).size()}};
  if (!server.problem.empty()) {
    json["problem"] = server.problem;
  } else {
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
  }
  Json json{{"version", graph.version},
            {"nodes", nodes},
            {"edges", edges.count},
            {"weight_sum", edges.weight_sum},
            {"partitions", graph.layout.partitions},
            {"node_types", node_types},
            {"edge_types", edge_types}};
  if (!graph.servers.empty()) json["replicas"] = graph.layout.replicas;
  for (const ServerStatus& server : graph.servers) json["servers"].push_back(server_json(server));
  return json;
}

std::string features_text(const Json& features, std::uint64_t owners) {
  std::string text;
  for (const auto& [name, feature] : features.items()) {
    const ValueType type{dtype_named(feature["dtype"].get<std::string>()), feature["shape"]};
    text += fmt::format("    {}: {}", name, type.to_string());
    if (feature["count"] != owners) text += ", set for " + with_commas(feature["count"]);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string to_json(const GraphInfo& info) { return describe(info).dump(2); }

std::string to_text(const std::vector<ServerStatus>& servers) {
  if (servers.empty()) return "";
  const ClusterLayout& layout = servers[0].layout;
  std::string text = fmt::format("Servers, with each of {} partitions on {} of them:\n",
                                 layout.partitions, layout.replicas);
  for (const ServerStatus& server : servers) {
    text += fmt::format("  {} at {}: {}", server.rank, printable(server.peers.at(server.rank)),
                        server.state);
    text += !server.problem.empty()
                ? fmt::format(". {}\n", server.problem)
                : fmt::format(", version {}, {} partitions, {} nodes, {} edges\n", server.version,
                              layout.held_by(server.rank).size(), with_commas(server.nodes),
                              with_commas(server.edges));
  }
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
  }
  return text + to_text(graph.servers);
}

}  // namespace shoal
