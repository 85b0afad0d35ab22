#pragma once

#include <vector>

#include "runtime/sampling/node_set.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// The candidates of one node type in HGT's sampling (Hu et al., 2020). Each sampled node shares
/// one unit among its neighbours, and a candidate's chance goes by the square of what it has been
/// given.
class LayerBudget {
 public:
  /// A node with more edges of a type has only this many drawn, as in torch-sparse.
  static constexpr std::int32_t fanout = 50;

  void reset(const NodeTotals& totals);
  void add(const Picks& picks);

  /// Successive draws among the candidates that are not `sampled`, in the order drawn.
  [[nodiscard]] std::vector<Key> draw(std::size_t count, const NodeSet& sampled, Draws draws) const;

 private:
  NodeSet candidates_;
  std::vector<float> budgets_;
  Scratch<std::uint32_t> places_;
};

}  // namespace shoal
