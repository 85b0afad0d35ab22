#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/graph/integer_column.hpp"
#include "runtime/graph/key_index.hpp"
#include "runtime/graph/list_edit.hpp"
#include "runtime/graph/packed_column.hpp"

namespace shoal {

/// Layer::weight_sums has one running total for this many edges of a list.
inline constexpr std::size_t weight_block_edges = 64;

/// A row's entry of Layer::max_weights. Edges from before their type had weights weigh 1.
[[nodiscard]] inline float max_weight_of(const ColumnView<float>& max_weights, std::uint32_t row,
                                         std::uint64_t degree) {
  return max_weights.empty() ? static_cast<float>(degree > 0) : max_weights[row];
}

/// Of a table of nodes or of lists: what it holds, up to and including one layer.
struct TableTotals {
  std::uint64_t count = 0;
  Key min_key = std::numeric_limits<Key>::max();  ///< Of nodes.
  Key max_key = 0;
  double weight_sum = 0;  ///< An unweighted edge counts 1.
  std::uint64_t negative_weights = 0;
};

/// One step in the history of one partition's table. Immutable once shared, and a copy shares every
/// column. A table holds either rows or neighbour lists.
///
/// Rows: a layer first kills the older rows of its `dead` keys, and then sets its own.
/// Lists: a layer first edits a node's older list, and then appends the rest of its own edges.
/// The result is always in order of time, then of edge id.
struct Layer {
  KeyIndex index;
  Column offsets = {};  ///< uint64, rows + 1: where each string or list starts.

  Column values = {};  ///< None in a table of nodes, which is its index alone.
  KeyIndex dead = {};

  IntegerColumn neighbors = {};
  PackedColumn edge_ids = {};  ///< Plain until the layer goes to a file.
  Column times = {};           ///< int64, if the type is timed.
  Column weights = {};         ///< float, if the type was weighted by then; so are the next two.
  /// float, one a row: of its own edges or, if the row has holes, of the whole list.
  Column max_weights = {};
  /// double. For a list that starts at edge s, entry s / 64 + j is the sum of its first
  /// 64 (j + 1) weights, added in order. Lists never share an entry.
  Column weight_sums = {};
  ListEdits edits = {};
  /// The times of its own edges are within these two.
  std::int64_t min_time = std::numeric_limits<std::int64_t>::min();
  std::int64_t max_time = std::numeric_limits<std::int64_t>::max();
  /// Its holes take every edge of an older layer that is earlier than this.
  std::int64_t expired_before = std::numeric_limits<std::int64_t>::min();

  TableTotals totals = {};
  /// That of the newest write in it, or 0 once it is in a store's segments.
  std::uint64_t version = 0;
  /// No write that reached it through a segment is newer than this.
  std::uint64_t stored_version = 0;

  [[nodiscard]] std::uint64_t edges() const { return neighbors.size(); }
  /// No write in it is newer.
  [[nodiscard]] std::uint64_t newest_write() const { return std::max(version, stored_version); }
  [[nodiscard]] bool is_stored() const { return version == 0; }

  /// Of its columns, plus one for each key, because a dense index has no column.
  [[nodiscard]] std::uint64_t bytes() const;

  /// Verifies the values and returns them.
  [[nodiscard]] ArrayView rows(const ValueType& type) const {
    return {type, index.rows, values.all<char>().data(), offsets.all<std::uint64_t>().data()};
  }
};

using LayerPtr = std::shared_ptr<const Layer>;

/// A table's layers, oldest first. The first is the base, and the others are overlays.
using LayerStack = std::vector<LayerPtr>;

[[nodiscard]] inline TableTotals totals_of(const LayerStack& table) {
  return table.empty() ? TableTotals{} : table.back()->totals;
}

/// Visits every column of a layer that is not empty.
template <class AnyLayer>
  requires std::same_as<std::remove_const_t<AnyLayer>, Layer>
void for_each_column(AnyLayer& layer, const auto& visit) {
  const auto columns = [&](auto&... each) { ((each.empty() ? void() : visit(each)), ...); };
  columns(layer.index.present, layer.index.keys, layer.index.slots, layer.values, layer.offsets,
          layer.neighbors.column, layer.edge_ids.column, layer.times, layer.weights,
          layer.max_weights, layer.weight_sums, layer.edits.hole_offsets, layer.edits.holes,
          layer.edits.insert_offsets, layer.edits.inserts, layer.dead.present, layer.dead.keys,
          layer.dead.slots);
}

inline std::uint64_t Layer::bytes() const {
  std::uint64_t sum = std::uint64_t{index.count} + dead.count;
  for_each_column(*this, [&](const Column& column) { sum += column.bytes(); });
  return sum;
}

}  // namespace shoal
