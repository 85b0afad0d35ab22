#pragma once

#include <vector>

#include "runtime/graph/edge_columns.hpp"
#include "runtime/graph/list_reader.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {

/// Collects the ListEdits of a layer, a row at a time.
class EditsBuilder {
 public:
  /// Takes the positions `from` up to `to` out of the next row's older list. Call it in order.
  void add_hole(std::uint64_t from, std::uint64_t to);

  /// Says where the next of that row's own edges goes.
  void add_insert(std::uint64_t position);

  /// In place of those two.
  void add(const ListEdit& edit) {
    for (const Hole hole : edit.holes) holes_.push_back(hole);
    for (const std::uint32_t position : edit.inserts) inserts_.push_back(position);
  }

  [[nodiscard]] bool row_has_holes() const { return holes_.size() > row_holes_; }
  void end_row() {
    ends_.push_back(
        {static_cast<std::uint32_t>(holes_.size()), static_cast<std::uint32_t>(inserts_.size())});
    row_holes_ = holes_.size();
  }

  void reserve(std::size_t rows) { ends_.reserve(rows); }

  /// `rows` has the row in `index` of each that was ended.
  [[nodiscard]] ListEdits finish(const KeyIndex& index, std::span<const std::uint32_t> rows) &&;

 private:
  struct Ends {
    std::uint32_t holes;
    std::uint32_t inserts;
  };

  std::vector<Hole> holes_;
  std::vector<std::uint32_t> inserts_;
  std::vector<Ends> ends_;
  std::size_t row_holes_ = 0;  // Where the next row's begin.
};

/// Makes a layer of lists from edits, and from edges that the layers of a table have already.
class ListBuilder {
 public:
  /// The table must outlive it.
  ListBuilder(const LayerStack& table, const EdgeType& type)
      : table_(table), type_(type), copies_(table.size()) {}

  void reserve(std::size_t rows);

  /// Those of the next row.
  [[nodiscard]] EditsBuilder& edits() { return edits_; }

  /// Appends to the next row.
  void add_edges(const ListReader::Stretch& edges) {
    EdgeColumns::Stretch::append(copies_[edges.layer], {edges.first, edges_, edges.count});
    edges_ += edges.count;
  }

  /// Gives that row its key, which is above the last, unless it is empty. `max_weight` is that of
  /// the whole list, and matters only if the row has holes.
  void end_row(Key key, float max_weight = 0);

  [[nodiscard]] bool empty() const { return keys_.empty(); }

  /// The totals are those of its own edges.
  [[nodiscard]] Layer finish(KeyIndexer& indexer) &&;

 private:
  const LayerStack& table_;
  const EdgeType& type_;
  std::vector<std::vector<EdgeColumns::Stretch>> copies_;  // For each layer.
  std::vector<Key> keys_;
  std::vector<std::uint64_t> edge_ends_;
  std::vector<std::pair<std::size_t, float>> max_weights_;  // By place in `keys_`.
  EditsBuilder edits_;
  std::uint64_t edges_ = 0;
};

/// One layer that does what the table's layers from `first` on do in turn.
[[nodiscard]] Layer merge_lists(const LayerStack& table, std::size_t first, const EdgeType& type,
                                KeyIndexer& indexer);

}  // namespace shoal
