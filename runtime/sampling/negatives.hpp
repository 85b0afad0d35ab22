#pragma once

#include <vector>

#include "runtime/sampling/sample_plan.hpp"

namespace shoal {

/// A batch's links, and then its negatives. Triplets add destinations only.
struct LinkEnds {
  std::vector<Key> sources;
  std::vector<Key> destinations;
};

/// Draws each negative again until it will do: until it is no edge, if they are strict, and its
/// nodes are no later than its link, if they have times or must exist. After thousands of draws it
/// settles for the earliest that was no edge, or throws if all were.
[[nodiscard]] LinkEnds with_negatives(Source& source, const SampleQuery& query,
                                      const SamplePlan& plan);

}  // namespace shoal
