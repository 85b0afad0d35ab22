#pragma once

#include <absl/container/flat_hash_set.h>

#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/writes/write_plan.hpp"

namespace shoal {

/// Exactly what a write removes from one version. A node's edges, and their features, lie in other
/// partitions than the node, so they are looked up once here and not by each shard.
class Removal {
 public:
  Removal() = default;
  Removal(const Snapshot& snapshot, const Write& write, const WritePlan& plan, Control& control);

  [[nodiscard]] bool empty() const;

  /// Rebuilds, in memory, the tables that lose something in a layer of partition `number`.
  void apply(Layer& layer, std::uint32_t number, const Schema& schema, KeyIndexer& indexer) const;

 private:
  struct Nodes {
    bool all = false;
    std::vector<std::vector<Key>> by_partition;
  };

  struct Edges {
    bool all = false;
    absl::flat_hash_set<std::uint64_t> ids;
    std::vector<std::vector<Key>> ids_by_partition;
    std::vector<bool> in_partitions;
    std::vector<bool> out_partitions;
  };

  void add_edge(const Partitioner& partitioner, std::size_t type, const EdgeEnds& edge);

  /// Removes the edges of `owner` in one direction for which `is_removed(neighbor)` holds.
  void find_edges(const Snapshot& snapshot, std::size_t type, Direction direction, Key owner,
                  const auto& is_removed);
  void find_nodes(const Snapshot& snapshot, std::size_t type, const NodeChanges& changes,
                  Control& control);
  void find_pairs(const Snapshot& snapshot, std::size_t type, const EdgeChanges& changes,
                  Control& control);

  std::vector<Nodes> nodes_;
  std::vector<Edges> edges_;
};

}  // namespace shoal
