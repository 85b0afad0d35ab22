#pragma once

#include "runtime/formats/input.hpp"
#include "runtime/formats/load_options.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

/// Reads a Matrix Market file as a graph: entry (i, j) is an edge from i to j, and every row and
/// column is a node. Returns a summary.
std::string read_matrix_edges(Input& input, const EdgeTypeName& type, const LoadOptions& options,
                              WriteBuilder& write);

}  // namespace shoal
