#pragma once

#include <map>
#include <set>

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/writes/layer_builder.hpp"
#include "runtime/writes/write_plan.hpp"

namespace shoal {

/// Exactly what a write removes from one version. A node's edges, and their features, lie in other
/// partitions than the node, so they are looked up once here and not by each shard.
class Removal {
 public:
  Removal(const Snapshot& snapshot, const Write& write, const WritePlan& plan, Control& control);

  [[nodiscard]] bool touches(std::uint32_t partition) const;

  /// Adds the layers that mark it dead in one partition.
  void apply(LayerBuilder& layers, std::uint32_t partition) const;

 private:
  /// What one partition loses, apart from whole types and expired edges.
  struct Share {
    std::map<std::size_t, std::vector<Key>> nodes;  // By type.
    std::map<TableId, std::vector<OwnedEdge>> edges;
    std::map<std::size_t, std::vector<Key>> edge_features;  // Edge ids, by type.
  };

  [[nodiscard]] Share& share_of(Key key);
  void add_edge(std::size_t type, const EdgeEnds& edge);
  void add_edge_features(std::size_t type, std::uint64_t id);

  /// Removes the edges of `owner` in one direction for which `is_removed(neighbor)` holds.
  void find_edges(std::size_t type, Direction direction, Key owner, const auto& is_removed);
  void find_nodes(std::size_t type, std::span<const Key> keys, Control& control);
  void find_nodes(std::size_t type, const NodeChanges& changes, Control& control);
  void find_edges(std::size_t type, const EdgeChanges& changes, Control& control);

  const Snapshot& snapshot_;
  std::map<std::uint32_t, Share> shares_;
  std::set<std::size_t> cleared_nodes_;
  std::set<std::size_t> cleared_edges_;
  std::map<std::size_t, std::int64_t> expired_edges_;  // The earliest time that stays, by type.
};

/// The place of the feature by which the changes expire nodes, if they do and the type still has
/// it.
[[nodiscard]] std::optional<std::size_t> expiry_feature(const NodeChanges& changes,
                                                        const NodeType& type);

/// A value of such a feature.
[[nodiscard]] std::int64_t time_in(std::string_view value);

}  // namespace shoal
