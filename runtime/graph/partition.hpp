#pragma once

#include <functional>
#include <vector>

#include "runtime/graph/adjacency.hpp"
#include "runtime/graph/feature_table.hpp"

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
};

/// One shard's share of one version of the graph, laid out like that version's Schema.
/// Immutable once published. A copy shares every column.
struct Partition {
  std::vector<NodeTables> nodes;
  std::vector<EdgeTables> edges;
};

/// Visits every column that is not empty. A shared column is visited once for each use.
void for_each_column(Partition& partition, const std::function<void(Column&)>& visit);
void for_each_column(const Partition& partition, const std::function<void(const Column&)>& visit);

}  // namespace shoal
