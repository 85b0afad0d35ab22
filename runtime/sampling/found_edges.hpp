#pragma once

#include "runtime/sampling/source.hpp"

namespace shoal {

/// What edges carry. A column is empty if it was not asked for.
struct EdgeValues {
  Scratch<std::uint64_t> ids;
  Scratch<float> weights;
  Scratch<std::int64_t> times;

  void reset();
  void append(const Picks& picks);
  void append(const Picks& picks, std::size_t edge);
  void append(const Picks& picks, std::span<const std::uint32_t> edges);

  /// These values, as those of some picks.
  [[nodiscard]] Picks with(std::span<const std::uint32_t> ends,
                           std::span<const Key> neighbors) const {
    return {ends, neighbors, ids.span(), weights.span(), times.span()};
  }
};

/// A batch's edges of one type, while it is being sampled.
struct FoundEdges {
  Scratch<std::uint32_t> neighbors;  ///< Places in the batch, as are the targets.
  Scratch<std::uint32_t> targets;
  EdgeValues values;

  void reset();

  /// Repeats each node's place once for each edge that was picked for it.
  void add_targets(std::size_t first_place, const Picks& picks);
};

/// The edges of `forward` and those of `reverse` turned round, each pair once, in order of target
/// and then neighbour. Values are kept only if the two are the same edges.
[[nodiscard]] FoundEdges both_ways(const FoundEdges& forward, const FoundEdges& reverse);

}  // namespace shoal
