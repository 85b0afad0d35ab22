#include "runtime/writes/write_plan.hpp"

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

std::vector<std::size_t> declare_all(const FeatureList& written, FeatureList& features) {
  std::vector<std::size_t> indexes;
  indexes.reserve(written.items.size());
  for (const Feature& feature : written.items) indexes.push_back(features.declare(feature));
  return indexes;
}

}  // namespace

void require_unwritten(std::uint64_t version) {
  if (version == 0) return;
  fail(Errc::invalid_argument,
       "A restore needs an empty graph, but this one is at version {}. Name a new directory, or a "
       "new cluster.",
       version);
}

WritePlan plan_write(const Schema& current, const Write& write) {
  WritePlan plan{current, {}, {}};
  plan.schema.time_unit.merge(write.schema.time_unit);
  for (const NodeType& written : write.schema.node_types) {
    const std::size_t type = plan.schema.declare_node_type(written.name, written.id_kind);
    plan.nodes.push_back(
        {type, declare_all(written.features, plan.schema.node_types[type].features)});
  }
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    const EdgeType& written = write.schema.edge_types[i];
    const std::size_t type = plan.schema.declare_edge_type(written.name);
    EdgeType& target = plan.schema.edge_types[type];
    target.undirected = written.undirected || (target.undirected && !write.edges[i].cleared);
    plan.edges.push_back({type, declare_all(written.features, target.features),
                          target.admit(write.edges[i].count, written.weighted, written.timed)});
  }
  return plan;
}

}  // namespace shoal
