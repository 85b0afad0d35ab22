#pragma once

#include "runtime/core/control.hpp"
#include "runtime/writes/write.hpp"

namespace shoal {

/// One partition's share of a write's edges, for one type and direction.
struct NewEdges {
  std::span<const EdgeRun> runs;
  std::uint32_t partition = 0;
  std::uint64_t first_edge_id = 0;
};

/// The lists of the new edges alone, in memory.
[[nodiscard]] Layer build_adjacency(const NewEdges& added, const EdgeType& type,
                                    KeyIndexer& indexer, Control& control);

}  // namespace shoal
