#pragma once

#include "runtime/loading/load_request.hpp"
#include "runtime/loading/node_directory.hpp"

namespace shoal {

/// Reads the nodes, then the edges, then the features into `write`, and returns how each was read.
/// An error gives the file, the line and the cause.
[[nodiscard]] LoadResult read_sources(const LoadRequest& request, WriteBuilder& write,
                                      const ExistingGraph& existing);

}  // namespace shoal
