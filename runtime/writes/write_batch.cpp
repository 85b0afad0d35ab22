#include "runtime/writes/write_batch.hpp"

#include <algorithm>
#include <vector>

namespace shoal {
namespace {

void append(auto& into, const auto& next) { into.insert(into.end(), next.begin(), next.end()); }

void append_features(std::vector<RowRuns>& into, const std::vector<RowRuns>& next) {
  into.resize(std::max(into.size(), next.size()));
  for (std::size_t i = 0; i < next.size(); ++i) append(into[i], next[i]);
}

}  // namespace

void append_runs(Write& into, const Write& next, std::span<const std::uint64_t> edges_before) {
  for (std::size_t type = 0; type < next.nodes.size(); ++type) {
    NodeChanges& nodes = into.nodes.at(type);
    append(nodes.created, next.nodes[type].created);
    append(nodes.string_ids, next.nodes[type].string_ids);
    append_features(nodes.features, next.nodes[type].features);
  }
  for (std::size_t type = 0; type < next.edges.size(); ++type) {
    EdgeChanges& edges = into.edges.at(type);
    const std::uint64_t shift = edges_before.empty() ? 0 : edges_before[type];
    for (const auto runs : {&EdgeChanges::in, &EdgeChanges::out}) {
      for (const EdgeRun& run : next.edges[type].*runs) {
        (edges.*runs).emplace_back(run).first_edge += shift;
      }
    }
    append_features(edges.features, next.edges[type].features);
    edges.count = shift + next.edges[type].count;
  }
  into.bytes += next.bytes;
}

bool WriteBatch::accepts(const Schema& current, const Write& write) {
  const auto same_edges = [](const EdgeType& a, const EdgeType& b) {
    return a.name == b.name && a.weighted == b.weighted && a.timed == b.timed &&
           a.features == b.features;
  };
  // A string id may collide, and edge features are grouped by their place in their own write.
  const auto has_ids = [](const NodeChanges& nodes) { return !nodes.string_ids.empty(); };
  const auto has_features = [](const EdgeChanges& edges) { return !edges.features.empty(); };
  const TimeUnit& unit = write.schema.time_unit;
  return !write.removes() && !write.unsets() && current.node_types == write.schema.node_types &&
         current.time_unit.digits == unit.digits &&
         current.time_unit.edges_are_dates == unit.edges_are_dates &&
         std::ranges::equal(current.edge_types, write.schema.edge_types, same_edges) &&
         std::ranges::none_of(write.nodes, has_ids) &&
         std::ranges::none_of(write.edges, has_features);
}

void WriteBatch::add(const Write& write) {
  if (writes_++ == 0) {
    joined_ = write;
    return;
  }
  std::vector<std::uint64_t> edges_before;
  edges_before.reserve(joined_.edges.size());
  for (const EdgeChanges& edges : joined_.edges) edges_before.push_back(edges.count);
  append_runs(joined_, write, edges_before);
  joined_.schema.time_unit.merge(write.schema.time_unit);
}

}  // namespace shoal
