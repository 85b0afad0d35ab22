#pragma once

#include <vector>

#include "runtime/graph/dense_copy.hpp"
#include "runtime/sampling/edge_filter.hpp"
#include "runtime/sampling/reached_nodes.hpp"
#include "runtime/sampling/sample_plan.hpp"

namespace shoal {

/// What a batch's seeds decide for the rest of it.
struct Seeding {
  std::vector<std::uint64_t> inputs;  ///< By tree, if disjoint: the seed or link that it is for.
  std::vector<std::int64_t> times;    ///< By tree, if temporal.
  std::vector<Exclusions> excluded;   ///< By edge type.
  Buffer link_sources;                ///< See Batch, for both.
  Buffer link_destinations;
};

/// Makes the seeds the first of `nodes`, which are by type. Around links, they are the ends of the
/// links and of their negatives: each a tree if disjoint, and otherwise once, in order of key.
/// With `dense`, `nodes` get their numbers.
[[nodiscard]] Seeding collect_seeds(Source& source, const SampleQuery& query,
                                    const SamplePlan& plan, std::vector<ReachedNodes>& nodes,
                                    const DenseCopy* dense);

}  // namespace shoal
