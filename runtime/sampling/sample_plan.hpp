#pragma once

#include <vector>

#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/edge_picker.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

/// SampleOptions with their names resolved against one snapshot.
struct SamplePlan {
  std::size_t seed_type = 0;
  std::size_t hops = 0;
  std::vector<std::vector<PickRule>> rules;             ///< By edge type, then hop.
  std::vector<std::vector<std::size_t>> node_features;  ///< By node type: indexes of features.
  std::vector<std::vector<std::size_t>> edge_features;  ///< By edge type.
};

/// Throws for everything that can be wrong with a query but its seeds.
[[nodiscard]] SamplePlan plan_sample(const Snapshot& snapshot, const SampleOptions& options);

}  // namespace shoal
