#pragma once

#include <span>

#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/place_table.hpp"

namespace shoal {

/// A batch's nodes of one type, numbered in the order that they were first reached.
/// Its memory is reused from batch to batch.
class NodeSet {
 public:
  static constexpr std::uint32_t absent = ~std::uint32_t{0};

  /// Starts a batch. Every key added to it must lie within `totals`.
  void reset(const NodeTotals& totals);

  /// Adds each seed, even a repeat. Later edges lead to a seed's first place.
  void add_seeds(std::span<const Key> seeds);

  /// Writes the place of each key, adding those that are new. Memory grows as if all were, so
  /// pass a long list in pieces.
  void place(std::span<const Key> keys, std::uint32_t* places);

  /// Writes the first place of each key, or `absent` if it was not added.
  void find(std::span<const Key> keys, std::uint32_t* places) const;

  /// Invalid after the next call that adds keys.
  [[nodiscard]] std::span<const Key> keys() const { return keys_.span(); }

 private:
  void place_direct(std::span<const Key> keys, std::uint32_t* places);

  Scratch<Key> keys_;
  bool direct_ = false;

  // Where keys are dense: for each key from `min_key_` on, `base_` plus its place. Anything less
  // was left by an earlier batch, so the table is never cleared.
  Buffer marks_;
  Key min_key_ = 0;
  std::uint32_t base_ = 1;

  PlaceTable table_;  // Otherwise.
};

}  // namespace shoal
