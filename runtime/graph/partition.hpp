#pragma once

#include <functional>
#include <vector>

#include "runtime/graph/adjacency.hpp"
#include "runtime/graph/feature_table.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {

struct NodeTables {
  KeyIndex index;           ///< The nodes that exist.
  FeatureTable string_ids;  ///< Their ids, if the type has string ids.
  std::vector<FeatureTable> features;
};

struct EdgeTables {
  Adjacency in;
  Adjacency out;
  std::vector<FeatureTable> features;  ///< Keyed, and so partitioned, by edge id.

  [[nodiscard]] const Adjacency& lists(Direction direction) const {
    return direction == Direction::in ? in : out;
  }
  [[nodiscard]] Adjacency& lists(Direction direction) {
    return direction == Direction::in ? in : out;
  }
};

/// Tables laid out like a Schema. A copy shares every column.
struct Layer {
  std::vector<NodeTables> nodes;
  std::vector<EdgeTables> edges;

  [[nodiscard]] bool fits(const Schema& schema) const;

  /// Adds empty tables for the types and features that the layer lacks.
  void fit(const Schema& schema);
};

/// One shard's share of one version of the graph: a base layer, and overlays of recent writes.
/// Immutable once published.
///
/// A node is in the index of one layer only. The newest layer with a value for a feature wins.
/// A neighbour list is its pieces in each layer, oldest first, joined end to end.
struct Partition : Layer {
  std::vector<std::shared_ptr<const Layer>> overlays = {};  ///< Oldest first.

  /// What a server has in place of a partition that it does not hold.
  [[nodiscard]] static std::shared_ptr<const Partition> empty(const Schema& schema);

  /// The base, then the overlays.
  [[nodiscard]] std::vector<const Layer*> layers() const;

  /// Changes the base, and a copy of each overlay.
  void edit_layers(const std::function<void(Layer&)>& edit);
};

/// Visits every column of one layer that is not empty; a shared one, once for each use.
void for_each_column(Layer& layer, const std::function<void(Column&)>& visit);
void for_each_column(const Layer& layer, const std::function<void(const Column&)>& visit);

/// The size of the columns that no store has taken.
[[nodiscard]] std::uint64_t unstored_bytes(const Layer& layer);

}  // namespace shoal
