#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "runtime/propagation/propagation_plan.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// Rows of a hop's adjacency matrix: the edges of all its types, and its self-loops. What a call
/// gives is valid until the next one.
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
    EdgeReader reader;
    FoundLists found = {};
  };

  /// Finds the keys' lists in each of the hop's types.
  [[nodiscard]] std::vector<const Lists*> find(std::uint32_t step, std::span<const Key> keys,
                                               Direction direction);
  /// Drops the self-loops among the terms from `first` on. Returns the last one's weight, or 1.
  float drop_loops(Key key, std::size_t first, std::size_t& size);
  void add_up_weights(const Picks& terms);
  void count_terms(std::uint32_t step, std::span<const Key> keys, Direction direction);
  void take_inverse_roots(std::uint32_t node_type, std::span<const Key> keys);

  const PropagationPlan& plan_;
  const Snapshot& snapshot_;
  Source& source_;
  std::map<TableId, Lists> lists_;
  Scratch<std::uint32_t> ends_;
  Scratch<Key> neighbors_;
  Scratch<float> weights_;
  std::vector<double> degrees_;
};

}  // namespace shoal
