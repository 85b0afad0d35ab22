#pragma once

#include <vector>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// SampleOptions with their names resolved against one version.
struct SamplePlan {
  std::size_t seed_type = 0;
  std::size_t hops = 0;
  std::vector<std::vector<PickRule>> rules;             ///< By edge type, then hop.
  std::vector<std::vector<std::size_t>> node_features;  ///< By node type: indexes of features.
  std::vector<std::vector<std::size_t>> edge_features;  ///< By edge type.
};

/// Throws for everything that can be wrong with a query but its seeds.
[[nodiscard]] SamplePlan plan_sample(const View& view, const SampleOptions& options,
                                     Control& control);

/// Refuses a fanout below -1, and weighted sampling of a type with negative weights.
void check_rule(const PickRule& rule, const View& view, std::size_t edge_type, Control& control);

}  // namespace shoal
