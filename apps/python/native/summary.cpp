#include <chrono>

#include "apps/python/native/bindings.hpp"

namespace shoal::python {
namespace {

/// The type of each feature, as people read it.
nb::dict feature_texts(const FeatureList& features) {
  nb::dict texts;
  for (const Feature& feature : features.items) {
    texts[nb::cast(feature.name)] = feature.is_date      ? std::string("date")
                                    : feature.is_coded() ? std::string("category")
                                                         : feature.type.to_string();
  }
  return texts;
}

nb::tuple summary(const NativeGraph& graph, double seconds) {
  const GraphInfo info =
      without_gil([&] { return graph.client.totals(std::chrono::duration<double>(seconds)); });
  const Schema& schema = info.schema;
  nb::list nodes;
  for (std::size_t i = 0; i < schema.node_types.size(); ++i) {
    const NodeType& type = schema.node_types[i];
    nodes.append(
        nb::make_tuple(type.name, info.totals.nodes[i].count, feature_texts(type.features)));
  }
  nb::list edges;
  for (std::size_t i = 0; i < schema.edge_types.size(); ++i) {
    const EdgeType& type = schema.edge_types[i];
    edges.append(nb::make_tuple(
        nb::make_tuple(type.name.source, type.name.relation, type.name.destination),
        info.totals.edges[i].count, feature_texts(type.features), type.weighted, type.timed));
  }
  return nb::make_tuple(info.version, nodes, edges);
}

}  // namespace

void bind_summary(nb::class_<NativeGraph>& graph) { graph.def("summary", summary); }

}  // namespace shoal::python
