#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Loops that read at random ask for the entry this far ahead, so that their misses overlap.
inline constexpr std::size_t prefetch_distance = 32;

/// Long inputs are worked through in blocks of this many keys: scratch then stays in cache, and
/// cancellation is prompt.
inline constexpr std::size_t block_keys = 2048;

template <class T>
[[nodiscard]] std::span<T> block_at(std::span<T> values, std::size_t first,
                                    std::size_t size = block_keys) {
  return values.subspan(first, std::min(size, values.size() - first));
}

/// All the pieces of one table, which `table_of` picks out of a Layer: the base of every partition,
/// then each one's oldest overlay that holds some of it, and so on, with empty tables in the gaps.
template <class TableOf>
[[nodiscard]] auto pieces_of(const Snapshot& snapshot, const TableOf& table_of) {
  using Table = std::remove_cvref_t<std::invoke_result_t<TableOf, const Layer&>>;
  static const Table none{};
  const std::size_t partitions = snapshot.partitions().size();
  std::vector<const Table*> pieces(partitions);
  for (std::size_t number = 0; number < partitions; ++number) {
    const Partition& partition = *snapshot.partitions()[number];
    std::size_t piece = number;
    pieces[piece] = &table_of(partition);
    for (const auto& overlay : partition.overlays) {
      if (table_of(*overlay).index.count == 0) continue;
      piece += partitions;
      if (piece >= pieces.size()) pieces.resize(pieces.size() + partitions, &none);
      pieces[piece] = &table_of(*overlay);
    }
  }
  return pieces;
}

struct Location {
  std::uint32_t piece;
  std::uint32_t row;  ///< no_row if the key is not there.
};

/// Finds keys in the pieces of one table. Valid while their snapshot is.
class Locator {
 public:
  template <class Table>
  Locator(const Snapshot& snapshot, const std::vector<const Table*>& pieces)
      : partitioner_(snapshot.partitioner()) {
    views_.reserve(pieces.size());
    for (const Table* piece : pieces) {
      views_.emplace_back(piece->index, partitioner_);
      hashed_ = hashed_ || (views_.size() <= partitioner_.count() && views_.back().hashed());
    }
  }

  /// The base is layer 0.
  [[nodiscard]] std::uint32_t layers() const {
    return static_cast<std::uint32_t>(views_.size()) / partitioner_.count();
  }

  void locate_in_base(std::span<const Key> keys, Location* out) const {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (hashed_ && i + prefetch_distance < keys.size()) {
        const Key ahead = keys[i + prefetch_distance];
        views_[partitioner_.place(ahead).partition].prefetch(ahead);
      }
      out[i] = locate_in(0, keys[i]);
    }
  }

  /// Calls `found(i, location)` for each of at most block_keys keys that an overlay layer has.
  /// `soon(location)` comes some time before, to ask for what `found` will read.
  void for_each_in(std::uint32_t layer, std::span<const Key> keys, const auto& soon,
                   const auto& found) const {
    const KeyIndexView* views = &views_[std::size_t{layer} * partitioner_.count()];
    std::array<std::uint16_t, block_keys> likely;
    std::size_t count = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto [quotient, partition] = partitioner_.place(keys[i]);
      likely[count] = static_cast<std::uint16_t>(i);
      count += views[partition].may_hold(keys[i], quotient) ? 1 : 0;
    }
    for (const std::size_t i : std::span(likely).first(count)) {
      const KeyIndexView& view = views[partitioner_.place(keys[i]).partition];
      if (view.hashed()) view.prefetch(keys[i]);
    }
    std::array<Location, block_keys> locations;
    for (std::size_t n = 0; n < count; ++n) {
      locations[n] = locate_in(layer, keys[likely[n]]);
      if (locations[n].row != no_row) soon(locations[n]);
    }
    for (std::size_t n = 0; n < count; ++n) {
      if (locations[n].row != no_row) found(likely[n], locations[n]);
    }
  }

  /// The newest layer that has each of at most block_keys keys.
  void locate(std::span<const Key> keys, Location* out) const {
    locate_in_base(keys, out);
    for (std::uint32_t layer = 1; layer < layers(); ++layer) {
      for_each_in(layer, keys, [](Location) {}, [&](std::size_t i, Location at) { out[i] = at; });
    }
  }

  [[nodiscard]] Location locate(Key key) const {
    for (std::uint32_t layer = layers() - 1;; --layer) {
      const Location at = locate_in(layer, key);
      if (at.row != no_row || layer == 0) return at;
    }
  }

 private:
  [[nodiscard]] Location locate_in(std::uint32_t layer, Key key) const {
    const auto [quotient, partition] = partitioner_.place(key);
    const std::uint32_t piece = layer * partitioner_.count() + partition;
    return {piece, views_[piece].find(key, quotient)};
  }

  Partitioner partitioner_;
  std::vector<KeyIndexView> views_;
  bool hashed_ = false;  // Of the base.
};

/// Finds the nodes of one type that exist.
[[nodiscard]] inline Locator node_locator(const Snapshot& snapshot, std::size_t type) {
  return {snapshot,
          pieces_of(snapshot, [type](const Layer& layer) -> auto& { return layer.nodes[type]; })};
}

}  // namespace shoal
