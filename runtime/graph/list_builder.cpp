#include "runtime/graph/list_builder.hpp"

#include <optional>
#include <ranges>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

std::uint32_t narrow(std::uint64_t position) {
  if (IntegerColumn::needs_width(position)) {
    fail(Errc::limit_exceeded,
         "A node with more than 2^32 edges of a type cannot lose some, or take late ones. Clear "
         "the type instead.");
  }
  return static_cast<std::uint32_t>(position);
}

/// Where each row of the index starts, given where those that it uses end.
template <class T>
std::vector<T> offsets_of(const KeyIndex& index, std::span<const std::uint32_t> rows,
                          const auto& ends) {
  std::vector<T> offsets(std::size_t{index.rows} + 1);
  for (std::size_t i = 0; i < rows.size(); ++i) offsets[rows[i] + 1] = ends[i];
  T last = 0;
  for (T& offset : std::span(offsets).first(index.rows > index.count ? offsets.size() : 0))
    offset = last = std::max(last, offset);
  return offsets;
}

/// Goes through one layer's rows in order of key, with no lookup.
struct RowWalk {
  std::vector<Key> keys;
  std::vector<std::uint32_t> rows;
  std::span<const std::uint64_t> offsets;
  ListEditsView edits;
  ColumnView<float> max_weights;
  std::size_t layer;
  std::size_t next = 0;

  RowWalk(const Layer& own, std::size_t number, const Partitioner& partitioner)
      : keys(own.index.sorted_keys(partitioner)),
        rows(own.index.sorted_rows(keys, partitioner)),
        offsets(own.offsets.all<std::uint64_t>()),
        edits(own.edits),
        max_weights(own.max_weights.view<float>()),
        layer(number) {}

  /// The greatest there can be, at the end.
  [[nodiscard]] Key key() const { return next < keys.size() ? keys[next] : ~Key{0}; }
};

class ListMerger {
 public:
  ListMerger(const LayerStack& table, std::size_t first, const EdgeType& type,
             const Partitioner& partitioner)
      : table_(table), first_(first), type_(type), partitioner_(partitioner), merged_(table, type) {
    walks_.reserve(table.size() - first);
    for (std::size_t i = first; i < table.size(); ++i)
      walks_.emplace_back(*table[i], i, partitioner);
  }

  [[gnu::flatten]] Layer merge(KeyIndexer& indexer) && {
    std::size_t rows = 0;
    for (const RowWalk& walk : walks_) rows += walk.keys.size();
    merged_.reserve(rows);
    for (;;) {
      // The oldest layer is the largest, so most of its rows come in runs with none between them.
      Key bound = ~Key{0};
      for (const RowWalk& walk : std::span(walks_).subspan(1)) bound = std::min(bound, walk.key());
      RowWalk& oldest = walks_[0];
      while (oldest.key() < bound) {
        const Key key = oldest.key();
        add_row(key, std::array{Row{&oldest, oldest.rows[oldest.next++]}});
      }
      rows_.clear();
      for (RowWalk& walk : walks_) {
        if (walk.next < walk.keys.size() && walk.key() == bound)
          rows_.push_back({&walk, walk.rows[walk.next++]});
      }
      if (rows_.empty()) break;
      add_row(bound, rows_);
    }
    return std::move(merged_).finish(indexer);
  }

 private:
  struct Row {
    const RowWalk* walk;
    std::uint32_t row;
  };

  void add_row(Key key, std::span<const Row> rows) {
    const ListEdit edit = rows[0].walk->edits[rows[0].row];
    const bool needs_max = type_.weighted && !edit.holes.empty();
    // Only the whole list tells the largest weight of a row from before the type had weights.
    if (needs_max && rows[0].walk->max_weights.empty()) return resolve(key);
    for (const auto [walk, row] : rows.subspan(1)) {
      if (!walk->edits[row].empty()) return resolve(key);
    }
    merged_.edits().add(edit);
    float max_weight = 0;
    for (const auto [walk, row] : rows) {
      const std::uint64_t count = walk->offsets[row + 1] - walk->offsets[row];
      merged_.add_edges({walk->layer, walk->offsets[row], count});
      if (needs_max)
        max_weight = std::max(max_weight, max_weight_of(walk->max_weights, row, count));
    }
    merged_.end_row(key, max_weight);
  }

  /// For a list that a later layer edits, and does not only append to.
  [[gnu::noinline]] void resolve(Key key) {
    ListReader& list = list_ ? *list_ : list_.emplace(table_, partitioner_);
    list.find(key);
    std::uint64_t reached = 0;  // In the list of the lower layers.
    std::uint64_t position = 0;
    std::uint64_t own_since = 0;
    const auto take = [&](const ListReader::Stretch& edges) {
      if (edges.layer == ListReader::lower_layers) {
        while (own_since < position) merged_.edits().add_insert(own_since++);
        merged_.edits().add_hole(reached, edges.first);
        reached = edges.first + edges.count;
        own_since += edges.count;
      } else {
        merged_.add_edges(edges);
      }
      position += edges.count;
    };
    list.for_each_stretch(0, list.degree(), take, first_);
    merged_.edits().add_hole(reached, list.degree_below(first_));
    merged_.end_row(key, type_.weighted ? list.max_weight() : 0);
  }

  const LayerStack& table_;
  std::size_t first_;
  const EdgeType& type_;
  Partitioner partitioner_;
  ListBuilder merged_;
  std::vector<RowWalk> walks_;
  std::vector<Row> rows_;
  std::optional<ListReader> list_;
};

}  // namespace

void EditsBuilder::add_hole(std::uint64_t from, std::uint64_t to) {
  if (from == to) return;
  const std::uint32_t dead = row_has_holes() ? holes_.back().dead : 0;
  const Hole hole{narrow(from) - dead, dead + narrow(to) - narrow(from)};
  if (dead > 0 && holes_.back().at == hole.at) holes_.pop_back();
  holes_.push_back(hole);
}

void EditsBuilder::add_insert(std::uint64_t position) { inserts_.push_back(narrow(position)); }

ListEdits EditsBuilder::finish(const KeyIndex& index, std::span<const std::uint32_t> rows) && {
  std::ignore = narrow(std::max(holes_.size(), inserts_.size()));
  ListEdits edits;
  const auto offsets = [&](auto end) {
    return Column(offsets_of<std::uint32_t>(index, rows, std::views::transform(ends_, end)));
  };
  if (!holes_.empty()) edits.hole_offsets = offsets(&Ends::holes);
  if (!inserts_.empty()) edits.insert_offsets = offsets(&Ends::inserts);
  edits.holes = Column(std::move(holes_));
  edits.inserts = Column(std::move(inserts_));
  return edits;
}

void ListBuilder::reserve(std::size_t rows) {
  keys_.reserve(rows);
  edge_ends_.reserve(rows);
  edits_.reserve(rows);
}

void ListBuilder::end_row(Key key, float max_weight) {
  const bool has_holes = edits_.row_has_holes();
  if (!has_holes && edges_ == (edge_ends_.empty() ? 0 : edge_ends_.back())) return;
  if (has_holes && type_.weighted) max_weights_.emplace_back(keys_.size(), max_weight);
  keys_.push_back(key);
  edge_ends_.push_back(edges_);
  edits_.end_row();
}

Layer ListBuilder::finish(KeyIndexer& indexer) && {
  if (keys_.empty()) return {};
  EdgeColumns::Layout layout{.weighted = type_.weighted, .timed = type_.timed};
  for (std::size_t i = 0; i < table_.size(); ++i) {
    if (copies_[i].empty()) continue;
    layout.wide_neighbors = layout.wide_neighbors || table_[i]->neighbors.wide;
    layout.wide_edge_ids = layout.wide_edge_ids || table_[i]->edge_ids.bits > 32;
  }
  EdgeColumns columns(edges_, layout);
  for (std::size_t i = 0; i < table_.size(); ++i) {
    if (!copies_[i].empty()) columns.copy_from(*table_[i], copies_[i]);
  }

  const KeyIndex index = indexer.index_of(keys_, sizeof(std::uint64_t));
  const auto rows = index.sorted_rows(keys_, indexer.partitioner());
  Layer layer =
      std::move(columns).finish(index, offsets_of<std::uint64_t>(index, rows, edge_ends_));
  layer.edits = std::move(edits_).finish(index, rows);
  if (max_weights_.empty()) return layer;
  const auto own = layer.max_weights.all<float>();
  std::vector<float> max_weights(own.begin(), own.end());
  for (const auto& [place, weight] : max_weights_) max_weights[rows[place]] = weight;
  layer.max_weights = Column(std::move(max_weights));
  return layer;
}

Layer merge_lists(const LayerStack& table, std::size_t first, const EdgeType& type,
                  KeyIndexer& indexer) {
  Layer layer = ListMerger(table, first, type, indexer.partitioner()).merge(indexer);
  for (const LayerPtr& each : std::span(table).subspan(first))
    layer.expired_before = std::max(layer.expired_before, each->expired_before);
  return layer;
}

}  // namespace shoal
