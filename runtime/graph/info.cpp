#include "runtime/graph/info.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

/// `tables` is &Layer::nodes or &Layer::edges.
Json features_json(const Snapshot& snapshot, const FeatureList& features, auto tables,
                   std::size_t type) {
  Json all = Json::object();
  for (std::size_t i = 0; i < features.items.size(); ++i) {
    std::uint64_t count = 0;
    for (const auto& partition : snapshot.partitions()) {
      count += united_index(*partition, snapshot.partitioner(), [&](const Layer& layer) -> auto& {
                 return (layer.*tables)[type].features[i].index;
               }).count;
    }
    const Feature& feature = features.items[i];
    all[feature.name] = {
        {"dtype", name_of(feature.type.dtype)}, {"shape", feature.type.shape}, {"count", count}};
  }
  return all;
}

Json describe(const Snapshot& snapshot) {
  const Schema& schema = snapshot.schema();
  Json node_types = Json::object();
  std::uint64_t nodes = 0;
  for (std::size_t i = 0; i < schema.node_types.size(); ++i) {
    const NodeType& type = schema.node_types[i];
    nodes += snapshot.node_totals(i).count;
    node_types[type.name] = {
        {"nodes", snapshot.node_totals(i).count},
        {"id_kind", name_of(type.id_kind)},
        {"features", features_json(snapshot, type.features, &Layer::nodes, i)}};
  }
  Json edge_types = Json::object();
  EdgeTotals edges;
  for (std::size_t i = 0; i < schema.edge_types.size(); ++i) {
    const EdgeType& type = schema.edge_types[i];
    const EdgeTotals& totals = snapshot.edge_totals(i);
    edges.count += totals.count;
    edges.weight_sum += totals.weight_sum;
    edge_types[type.name.to_string()] = {
        {"edges", totals.count},
        {"weight_sum", totals.weight_sum},
        {"weighted", type.weighted},
        {"timed", type.timed},
        {"features", features_json(snapshot, type.features, &Layer::edges, i)}};
  }
  return {{"version", snapshot.version()},
          {"nodes", nodes},
          {"edges", edges.count},
          {"weight_sum", edges.weight_sum},
          {"partitions", snapshot.partitioner().count()},
          {"node_types", node_types},
          {"edge_types", edge_types}};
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

std::string info_json(const Snapshot& snapshot) { return describe(snapshot).dump(2); }

std::string info_text(const Snapshot& snapshot) {
  const Json info = describe(snapshot);
  std::string text = fmt::format("Version {}: {} nodes, {} edges\n", snapshot.version(),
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
  return text;
}

}  // namespace shoal
