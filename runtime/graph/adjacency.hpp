#pragma once

#include <cstdint>
#include <vector>

#include "runtime/graph/integer_column.hpp"
#include "runtime/graph/key_index.hpp"

namespace shoal {

/// Which edges of a node: those that end at it, or those that start at it.
enum class Direction : std::uint8_t { in, out };

/// Adjacency::weight_sums has one running total for this many edges of a list.
inline constexpr std::size_t weight_block_edges = 64;

/// The neighbour lists of one partition's nodes, for one edge type and direction.
/// A list is ordered by time, then by edge id.
struct Adjacency {
  KeyIndex index;
  Column offsets;  ///< uint64, rows + 1: where each list starts in the columns below.
  IntegerColumn neighbors;
  IntegerColumn edge_ids;
  Column times;        ///< int64, if the type is timed.
  Column weights;      ///< float, if the type is weighted; so are the next two.
  Column max_weights;  ///< float, one a row.
  /// double. For a list that starts at edge s, entry s / 64 + j is the sum of its first
  /// 64 (j + 1) weights, added in order. Lists never share an entry.
  Column weight_sums;
  double weight_sum = 0;  ///< An unweighted edge counts 1.
  bool has_negative_weight = false;

  [[nodiscard]] std::uint64_t edges() const { return neighbors.size(); }
};

}  // namespace shoal
