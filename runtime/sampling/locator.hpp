#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/graph/reader_cache.hpp"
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

/// None if there are no `values`.
template <class T>
[[nodiscard]] std::vector<T> values_at(std::span<const T> values,
                                       std::span<const std::size_t> places) {
  std::vector<T> chosen(values.empty() ? 0 : places.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = values[places[i]];
  return chosen;
}

/// All the pieces of one table: the base of every partition, then each one's oldest overlay, and so
/// on, with empty layers in the gaps. Given a few keys, it leaves out the partitions that have none
/// of them, which is most of what a small read would cost.
[[nodiscard]] inline std::vector<const Layer*> pieces_of(const Snapshot& snapshot,
                                                         const TableId& id,
                                                         std::span<const Key> keys = {}) {
  static const Layer none{};
  const std::size_t partitions = snapshot.partitions().size();
  std::vector<const Layer*> pieces(partitions, &none);
  const bool are_few = !keys.empty() && keys.size() < 2 * partitions;
  for (std::size_t i = 0; i < (are_few ? keys.size() : partitions); ++i) {
    const std::size_t number = are_few ? snapshot.partitioner().place(keys[i]).partition : i;
    const LayerStack& table = (*snapshot.partitions()[number])[id];
    pieces.resize(std::max(pieces.size(), table.size() * partitions), &none);
    for (std::size_t layer = 0; layer < table.size(); ++layer)
      pieces[layer * partitions + number] = table[layer].get();
  }
  return pieces;
}

/// A reader of a table, which `make` builds from its pieces. It may know only the `keys`.
template <class Reader>
[[nodiscard]] std::shared_ptr<const Reader> reader_of(const Snapshot& snapshot, const TableId& id,
                                                      std::span<const Key> keys, const auto& make) {
  const auto all = [&] { return pieces_of(snapshot, id); };
  auto kept =
      snapshot.readers().get<Reader>(id, keys.size(), snapshot.partitions().size(), all, make);
  return kept ? kept : std::make_shared<const Reader>(make(pieces_of(snapshot, id, keys)));
}

struct Location {
  std::uint32_t piece;
  std::uint32_t row;  ///< no_row if the key is not there.
};

/// Finds keys in the pieces of one table. Valid while their snapshot is.
class Locator {
 public:
  Locator(const Snapshot& snapshot, const std::vector<const Layer*>& pieces)
      : partitioner_(snapshot.partitioner()) {
    views_.reserve(pieces.size());
    for (const Layer* piece : pieces) {
      views_.emplace_back(piece->index, partitioner_);
      hashed_ = hashed_ || (views_.size() <= partitioner_.count() && views_.back().hashed());
    }
    if (std::ranges::none_of(pieces, [](const Layer* piece) { return piece->dead.count > 0; }))
      return;
    dead_.reserve(pieces.size());
    for (const Layer* piece : pieces) dead_.emplace_back(piece->dead, partitioner_);
  }

  /// The base is layer 0.
  [[nodiscard]] std::uint32_t layers() const {
    return static_cast<std::uint32_t>(views_.size()) / partitioner_.count();
  }

  /// Has the disk start on the hash tables' slots, if they may not be in memory.
  void start_fetching(std::span<const Key> keys) const {
    if (!hashed_ || !SegmentFile::exceed_memory()) return;
    for (const Key key : keys) views_[partitioner_.place(key).partition].start_fetching(key);
  }

  void locate_in_base(std::span<const Key> keys, Location* out) const {
    start_fetching(keys);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (hashed_ && i + prefetch_distance < keys.size()) {
        const Key ahead = keys[i + prefetch_distance];
        views_[partitioner_.place(ahead).partition].prefetch(ahead);
      }
      out[i] = locate_in(0, keys[i]);
    }
  }

  /// Whether the table has one layer, and no hash table.
  [[nodiscard]] bool is_plain() const { return !hashed_ && views_.size() == partitioner_.count(); }

  /// For such a table: calls `found(location)` for each key.
  void locate_plain(std::span<const Key> keys, const auto& found) const {
    const Partitioner partitioner = partitioner_;
    const KeyIndexView* const views = views_.data();
    for (const Key key : keys) {
      const auto [quotient, partition] = partitioner.place(key);
      found(Location{partition, views[partition].find_dense(quotient)});
    }
  }

  /// As locate_in_base, but a key with no list may get an unused row, whose list is empty. It calls
  /// `soon(location)` for each.
  void locate_lists(std::span<const Key> keys, Location* out, const auto& soon) const {
    const Partitioner partitioner = partitioner_;
    const KeyIndexView* const views = views_.data();
    for (const Key key : hashed_ ? keys : keys.first(0))
      views[partitioner.place(key).partition].prefetch(key);
    for (const Key key : keys) {
      const auto [quotient, partition] = partitioner.place(key);
      const Location at{partition, views[partition].find_any_row(key, quotient)};
      soon(at);
      *out++ = at;
    }
  }

  /// Calls `found(i, location)` for each of at most block_keys keys that an overlay layer has.
  /// `soon(location)` and then `next(location)` come some time before, to ask for what it will
  /// read.
  void for_each_in(std::uint32_t layer, std::span<const Key> keys, const auto& soon,
                   const auto& next, const auto& found) const {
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
      if (locations[n].row != no_row) next(locations[n]);
    }
    for (std::size_t n = 0; n < count; ++n) {
      if (locations[n].row != no_row) found(likely[n], locations[n]);
    }
  }

  /// The live row of each of at most block_keys keys.
  void locate(std::span<const Key> keys, Location* out) const {
    locate_in_base(keys, out);
    for (std::uint32_t layer = 1; layer < layers(); ++layer) {
      for (std::size_t i = 0; !dead_.empty() && i < keys.size(); ++i) {
        if (is_dead_in(layer, keys[i])) out[i].row = no_row;
      }
      for_each_in(
          layer, keys, [](Location) {}, [](Location) {},
          [&](std::size_t i, Location at) { out[i] = at; });
    }
  }

  [[nodiscard]] Location locate(Key key) const {
    for (std::uint32_t layer = layers() - 1;; --layer) {
      const Location at = locate_in(layer, key);
      if (at.row != no_row || layer == 0 || (!dead_.empty() && is_dead_in(layer, key))) return at;
    }
  }

 private:
  [[nodiscard, gnu::always_inline]] Location locate_in(std::uint32_t layer, Key key) const {
    const auto [quotient, partition] = partitioner_.place(key);
    const std::uint32_t piece = layer * partitioner_.count() + partition;
    return {piece, views_[piece].find(key, quotient)};
  }

  [[nodiscard]] bool is_dead_in(std::uint32_t layer, Key key) const {
    const auto [quotient, partition] = partitioner_.place(key);
    const KeyIndexView& dead = dead_[layer * partitioner_.count() + partition];
    return dead.may_hold(key, quotient) && dead.find(key, quotient) != no_row;
  }

  Partitioner partitioner_;
  std::vector<KeyIndexView> views_;
  std::vector<KeyIndexView> dead_;  // None if no piece has dead keys.
  bool hashed_ = false;             // Of the base.
};

}  // namespace shoal
