#pragma once

#include <span>
#include <vector>

#include "runtime/sampling/node_set.hpp"

namespace shoal {

/// A batch's nodes of one type. In a disjoint batch, a node has a place for each tree that it is
/// in.
class ReachedNodes {
 public:
  void reset(const NodeTotals& totals, bool disjoint);

  /// See NodeSet::place. `trees` has one for each key if the batch is disjoint.
  void place(std::span<const Key> keys, std::span<const std::uint64_t> trees,
             std::uint32_t* places);

  /// Call it before the next two, once all nodes are there.
  void prepare_to_find();
  /// As KeepPicks: the keys that the batch has, if disjoint in that tree, and a few that it lacks.
  std::size_t filter(std::span<const Key> keys, std::uint64_t tree, std::uint32_t* kept) const;
  /// See NodeSet::find. `trees` is as for place().
  void find(std::span<const Key> keys, std::span<const std::uint64_t> trees, std::uint32_t* places);

  /// The nodes of a batch that is not disjoint.
  [[nodiscard]] NodeSet& shared() { return shared_; }

  /// Both are invalid after the next call that adds keys. There are no trees unless disjoint.
  [[nodiscard]] std::span<const Key> keys() const {
    return disjoint_ ? keys_.span() : shared_.keys();
  }
  [[nodiscard]] std::span<const std::uint64_t> trees() const { return trees_.span(); }

 private:
  static constexpr std::size_t filter_words = 16;

  [[nodiscard]] static std::uint64_t filter_bit(Key key, int shift) {
    return key * golden_gamma >> shift;
  }

  /// Fills `joined_`. If keys are wide, `places` has their places in `shared_`.
  std::span<const Key> join(std::span<const Key> keys, std::span<const std::uint64_t> trees,
                            const std::uint32_t* places);

  NodeSet shared_;
  bool disjoint_ = false;

  // A tree and a node's number are joined into one key of `pairs_`. The number is its key less the
  // least, or where that needs over 32 bits, its place in `shared_`.
  NodeSet pairs_;
  Key min_key_ = 0;
  Key key_span_ = 0;  // The greatest key less the least.
  bool keys_are_wide_ = false;
  Scratch<Key> joined_;
  Scratch<Key> keys_;
  Scratch<std::uint64_t> trees_;

  // A bit for the hash of each key, in a filter for each tree or one for all. Most keys that are
  // looked for are absent, and this stays in the cache. If it can have a bit for every key that
  // there may be, it is exact and needs no hash.
  std::vector<std::uint64_t> filters_;
  int filter_shift_ = 0;
  bool filter_is_exact_ = false;
};

}  // namespace shoal
