#pragma once

#include "runtime/loading/destination.hpp"

namespace shoal {

/// Reads one edge a row. Its relation may come from a column, and the types of its ends from the
/// header or from the nodes that have those ids.
void read_edge_list(Table& table, Destination& to);

}  // namespace shoal
