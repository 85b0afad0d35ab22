#pragma once

#include "runtime/loading/destination.hpp"

namespace shoal {

/// Reads a Matrix Market file as a graph: entry (i, j) is an edge from i to j, and every row and
/// column is a node.
void read_matrix_edges(Input& input, const LoadOptions& options, Destination& to);

}  // namespace shoal
