#pragma once

#include "runtime/loading/destination.hpp"
#include "runtime/tables/edge_roles.hpp"

// What an edge list says about itself, in its comments, its header and its first rows, that the
// flags do not reflect.

namespace shoal {

/// For a table whose two columns of ids are about to share a node type. Throws if they clearly
/// hold different things, and warns if they may.
void check_shared_type(const Table& table, const EdgeRoles& roles, Destination& to);

/// Warns if the columns of ids are each named for the node type at the other end.
void warn_of_crossed_types(const Table& table, const EdgeRoles& roles, const EdgeTypeName& type,
                           Destination& to);

/// Warns of edges that are meant both ways, weights that may be labels, and rows that are missing.
void warn_of_edges(const Table& table, const EdgeRoles& roles, std::uint64_t rows, Destination& to);

}  // namespace shoal
