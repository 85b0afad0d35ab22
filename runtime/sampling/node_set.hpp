#pragma once

#include <span>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// A batch's nodes of one type, numbered in the order that they were first reached.
/// Its tables are reused from batch to batch without being cleared.
class NodeSet {
 public:
  /// Starts a batch. Every key added to it must lie within `totals`.
  void reset(const NodeTotals& totals);

  /// Adds each seed, even a repeat. Later edges lead to a seed's first place.
  void add_seeds(std::span<const Key> seeds);

  /// Writes the place of each key, adding those that are new.
  void place(std::span<const Key> keys, std::uint32_t* places);

  /// Invalid after the next call that adds keys.
  [[nodiscard]] std::span<const Key> keys() const { return keys_.span(); }

 private:
  void place_direct(std::span<const Key> keys, std::uint32_t* places);
  void place_hashed(std::span<const Key> keys, std::uint32_t* places);
  void make_room(std::size_t count);

  Scratch<Key> keys_;
  // Tables hold `base_` plus a place. Anything less was left by an earlier batch.
  std::uint32_t base_ = 1;
  bool direct_ = false;
  Key min_key_ = 0;
  Buffer marks_;  // uint32, indexed by key - min_key_.
  Buffer slots_;  // KeySlots, a power of two of them.
};

}  // namespace shoal
