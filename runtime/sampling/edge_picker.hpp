#pragma once

#include <array>

#include "runtime/sampling/edge_reader.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {

struct PickRule {
  std::int32_t fanout = -1;  ///< -1 takes every edge once, but none of weight 0 if weighted.
  bool weighted = false;
  bool replace = false;
};

/// Refuses a fanout below -1, and weighted sampling of a type with negative weights.
void check_rule(const PickRule& rule, const Snapshot& snapshot, std::size_t edge_type);

/// Chooses edges for one block of nodes at a time. Holds only scratch memory.
class EdgePicker {
 public:
  /// Picks for each of `keys`, at most block_keys of them, with its own `draws`.
  /// Throws Errc::limit_exceeded if that could be more than `edges_max` edges.
  void pick(const EdgeReader& reader, std::span<const Key> keys, std::span<const Draws> draws,
            PickRule rule, std::size_t edges_max);

  /// The picks of all keys in turn.
  [[nodiscard]] std::span<const EdgeRef> edges() const { return {edges_.data(), count_}; }

  /// Where the picks of key `i` end in edges().
  [[nodiscard]] std::size_t end_of(std::size_t i) const { return ends_[i]; }

 private:
  std::array<NeighborList, block_keys> lists_{};
  std::array<float, block_keys> max_weights_{};
  std::array<std::uint32_t, block_keys> ends_{};
  Scratch<EdgeRef> edges_;
  std::size_t count_ = 0;
};

}  // namespace shoal
