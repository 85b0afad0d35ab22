#pragma once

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

struct Location {
  std::uint32_t partition;
  std::uint32_t row;  ///< no_row if the table lacks the key.
};

/// Finds keys in one table, across all partitions. Valid while its snapshot is.
class Locator {
 public:
  /// `index_of` picks the table's KeyIndex out of a Partition.
  template <class IndexOf>
  Locator(const Snapshot& snapshot, IndexOf index_of) : partitioner_(snapshot.partitioner()) {
    views_.reserve(snapshot.partitions().size());
    for (const auto& partition : snapshot.partitions()) {
      views_.emplace_back(index_of(*partition), partitioner_);
      hashed_ = hashed_ || views_.back().hashed();
    }
  }

  void locate(std::span<const Key> keys, Location* out) const {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (hashed_ && i + prefetch_distance < keys.size()) {
        const Key ahead = keys[i + prefetch_distance];
        views_[partitioner_.place(ahead).partition].prefetch(ahead);
      }
      out[i] = locate(keys[i]);
    }
  }

  [[nodiscard]] Location locate(Key key) const {
    const auto [quotient, partition] = partitioner_.place(key);
    return {partition, views_[partition].find(key, quotient)};
  }

 private:
  Partitioner partitioner_;
  std::vector<KeyIndexView> views_;
  bool hashed_ = false;
};

/// Finds the nodes of one type that exist.
[[nodiscard]] inline Locator node_locator(const Snapshot& snapshot, std::size_t type) {
  return {snapshot, [type](const Partition& part) -> auto& { return part.nodes[type].index; }};
}

}  // namespace shoal
