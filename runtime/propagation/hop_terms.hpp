#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/propagation/propagation_plan.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// Rows of a hop's adjacency matrix: the edges of all its types, and its self-loops. What a call
/// gives is valid until the next one, and until the source's next pick.
class HopTerms {
 public:
  HopTerms(const PropagationPlan& plan, const Snapshot& snapshot, Source& source)
      : plan_(plan), snapshot_(snapshot), source_(source) {}

  /// It has weights only if some may not be 1.
  [[nodiscard]] Picks read(std::uint32_t step, std::span<const Key> keys,
                           Direction direction = Direction::in);

  /// What each sum of a hop is multiplied by, given its `terms`. For `mean`, it is divided by it.
  [[nodiscard]] std::span<const double> sum_scales(std::uint32_t step, std::span<const Key> keys,
                                                   const Picks& terms);

  /// What each row of a hop's input is multiplied by. Empty for ones.
  [[nodiscard]] std::span<const double> input_scales(std::uint32_t step, std::span<const Key> keys);

 private:
  struct Lists {
    Scratch<std::uint32_t> ends;
    Scratch<Key> neighbors;
    Scratch<float> weights;
  };

  [[nodiscard]] bool has_weights(std::uint32_t step) const;
  /// Each key's terms of `earlier`, then of `more`, and then its self-loop if this is the last.
  [[nodiscard]] Picks join(std::span<const Key> keys, const Picks& earlier, const Picks& more,
                           bool weighted, bool is_last);
  void add_up_weights(const Picks& terms);
  void count_terms(std::uint32_t step, std::span<const Key> keys, Direction direction);
  void take_inverse_roots(std::uint32_t node_type, std::span<const Key> keys);

  const PropagationPlan& plan_;
  const Snapshot& snapshot_;
  Source& source_;
  Lists joined_;
  Lists spare_;
  FoundLists found_;
  std::vector<double> degrees_;
};

}  // namespace shoal
