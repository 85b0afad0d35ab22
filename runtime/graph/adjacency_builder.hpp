#pragma once

#include "runtime/graph/write.hpp"

namespace shoal {

/// One partition's share of a write's edges, for one type and direction.
struct NewEdges {
  std::span<const EdgeRun> runs;
  std::uint32_t partition = 0;
  std::uint64_t first_edge_id = 0;
};

/// `base` with the edges added, in memory, or `base` itself if that changes nothing.
/// If `type` has become weighted, the old edges get the weight 1.
[[nodiscard]] Adjacency extend_adjacency(const Adjacency& base, const NewEdges& added,
                                         const EdgeType& type, KeyIndexer& indexer);

}  // namespace shoal
