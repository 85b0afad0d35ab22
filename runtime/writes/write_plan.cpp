#include "runtime/writes/write_plan.hpp"

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

std::vector<std::size_t> declare_all(const FeatureList& written, FeatureList& features) {
  std::vector<std::size_t> indexes;
  indexes.reserve(written.items.size());
  for (const Feature& feature : written.items) {
    indexes.push_back(features.declare(feature));
    if (features.items[indexes.back()].is_coded() != feature.is_coded()) {
      fail(Errc::write_conflict, "Another write has made feature {} categorical. Try again.",
           quote(feature.name));
    }
  }
  return indexes;
}

void plan_table(const NodeType& written, const NodeChanges& changes, NodeType& target) {
  const bool is_loaded = changes.table_use == TableUse::changes;
  if ((is_loaded || changes.table_use == TableUse::reads) && written.revision != target.revision) {
    fail(Errc::write_conflict, "Another write changed table {} during this load. Try again.",
         quote(target.name));
  }
  if (is_loaded || !target.table) target.table = written.table;
  const bool loses_rows = changes.cleared || changes.expired_before || !changes.removed.empty();
  if (target.table && (is_loaded || loses_rows || changes.table_use == TableUse::changes_codes))
    ++target.revision;
}

/// A merge keeps every value, so those that the write has erased are erased here.
void take_categories(const NodeType& written, NodeType& target) {
  for (const Feature& feature : written.features.items) {
    Categories& known = target.features.items[target.feature(feature.name)].categories;
    if (known.values().size() == feature.categories.values().size()) known = feature.categories;
  }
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
    const NodeChanges& changes = write.nodes.at(plan.nodes.size());
    NodeType& target = plan.schema.node_types[type];
    plan_table(written, changes, target);
    plan.nodes.push_back({type, declare_all(written.features, target.features)});
    if (changes.table_use == TableUse::changes) take_categories(written, target);
  }
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    const EdgeType& written = write.schema.edge_types[i];
    const std::size_t type = plan.schema.declare_edge_type(written.name);
    EdgeType& target = plan.schema.edge_types[type];
    target.undirected = written.undirected || (target.undirected && !write.edges[i].cleared);
    target.is_link = target.is_link || written.is_link;
    plan.edges.push_back({type, declare_all(written.features, target.features),
                          target.admit(write.edges[i].count, written.weighted, written.timed)});
  }
  for (const Rename& rename : write.renames) rename.apply(plan.schema);
  return plan;
}

}  // namespace shoal
