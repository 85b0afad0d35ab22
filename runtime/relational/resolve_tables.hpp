#pragma once

#include "runtime/relational/table_reader.hpp"

namespace shoal {

/// Joins what the user, the graph and the sources say of each table, in that order of rank, and
/// puts parents before their children where it can. Throws if the user contradicts the graph.
///
/// With `is_complete`, the plans say all that is wanted, and other tables are left out.
[[nodiscard]] std::vector<ResolvedTable> resolve_tables(std::span<const NamedTable> sources,
                                                        std::span<const TablePlan> plans,
                                                        bool is_complete, const Schema& graph);

/// The graph's table of that name, in any case; or null.
[[nodiscard]] const NodeType* find_table_named(const Schema& graph, const std::string& name);

}  // namespace shoal
