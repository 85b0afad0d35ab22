#pragma once

#include "runtime/tables/table.hpp"

namespace shoal {

/// Throws Errc::ambiguous_input if the first rows are those of a graph in another shape than an
/// edge list: a matrix, an edge_index in rows, or an adjacency list.
void refuse_other_shapes(const Table& table);

}  // namespace shoal
