#include "runtime/writes/write_batch.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/writes/write_plan.hpp"

namespace shoal {
namespace {

void append(auto& into, const auto& next) { into.insert(into.end(), next.begin(), next.end()); }

/// Feature i of `next` is `features[i]` of `into`.
void append_features(TypeChanges& into, const TypeChanges& next,
                     std::span<const std::size_t> features, std::uint64_t edges_before = 0) {
  for (std::size_t i = 0; i < next.features.size(); ++i) {
    into.features.resize(std::max(into.features.size(), features[i] + 1));
    for (const RowRun& run : next.features[i])
      into.features[features[i]].emplace_back(run).first_edge += edges_before;
  }
}

void append_runs(NodeChanges& into, const NodeChanges& next,
                 std::span<const std::size_t> features) {
  into.only_updates = next.only_updates;
  into.table_use = next.table_use;
  append(into.removed, next.removed);
  append(into.created, next.created);
  append(into.string_ids, next.string_ids);
  append_features(into, next, features);
}

void append_runs(EdgeChanges& into, const EdgeChanges& next, std::span<const std::size_t> features,
                 std::uint64_t edges_before) {
  for (const auto runs : {&EdgeChanges::in, &EdgeChanges::out}) {
    for (const EdgeRun& run : next.*runs) (into.*runs).emplace_back(run).first_edge += edges_before;
  }
  append(into.removed, next.removed);
  append_features(into, next, features, edges_before);
  into.count = edges_before + next.count;
}

std::vector<std::size_t> same_places(const TypeChanges& changes) {
  std::vector<std::size_t> places(changes.features.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

bool has_all(const FeatureList& known, const FeatureList& written) {
  return std::ranges::all_of(written.items, [&](const Feature& feature) {
    return std::ranges::find(known.items, feature) != known.items.end();
  });
}

}  // namespace

void append_piece(Write& into, const Write& piece) {
  for (std::size_t type = 0; type < piece.nodes.size(); ++type)
    append_runs(into.nodes.at(type), piece.nodes[type], same_places(piece.nodes[type]));
  for (std::size_t type = 0; type < piece.edges.size(); ++type)
    append_runs(into.edges.at(type), piece.edges[type], same_places(piece.edges[type]), 0);
  into.bytes += piece.bytes;
}

bool WriteBatch::accepts(const Schema& current, const Write& write) {
  const auto knows_nodes = [&](const NodeType& written) {
    const auto type = current.find_node_type(written.name);
    return type && current.node_types[*type].id_kind == written.id_kind &&
           has_all(current.node_types[*type].features, written.features);
  };
  const auto knows_edges = [&](const EdgeType& written) {
    const auto type = current.find_edge_type(written.name);
    if (!type) return false;
    const EdgeType& known = current.edge_types[*type];
    return known.weighted == written.weighted && known.timed == written.timed &&
           known.undirected == written.undirected && has_all(known.features, written.features);
  };
  // A string id may collide, and an update must see which nodes the writes before it made.
  const auto stands_alone = [](const NodeChanges& nodes) {
    const auto unsets = [](const RowRuns& runs) {
      return std::ranges::any_of(runs, &RowRun::unsets);
    };
    return !nodes.string_ids.empty() || nodes.only_updates || nodes.table_use != TableUse::none ||
           std::ranges::any_of(nodes.features, unsets);
  };
  const TimeUnit& unit = write.schema.time_unit;
  return !write.removes() && write.renames.empty() && current.time_unit.digits == unit.digits &&
         current.time_unit.edges_are_dates == unit.edges_are_dates &&
         std::ranges::all_of(write.schema.node_types, knows_nodes) &&
         std::ranges::all_of(write.schema.edge_types, knows_edges) &&
         std::ranges::none_of(write.nodes, stands_alone);
}

void WriteBatch::add(const Write& write) {
  if (writes_++ == 0) {
    joined_ = write;
    return;
  }
  WritePlan plan = plan_write(joined_.schema, write);
  joined_.schema = std::move(plan.schema);
  joined_.nodes.resize(joined_.schema.node_types.size());
  joined_.edges.resize(joined_.schema.edge_types.size());
  for (std::size_t i = 0; i < write.nodes.size(); ++i)
    append_runs(joined_.nodes[plan.nodes[i].type], write.nodes[i], plan.nodes[i].features);
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    EdgeChanges& edges = joined_.edges[plan.edges[i].type];
    append_runs(edges, write.edges[i], plan.edges[i].features, edges.count);
  }
  joined_.bytes += write.bytes;
}

}  // namespace shoal
