#pragma once

#include "runtime/relational/column_reader.hpp"
#include "runtime/relational/open_table.hpp"

namespace shoal {

inline constexpr const char* ignored_kind = "ignore";

/// How to read one column into a node type. `asked` is what the user said of its kind, and `hint`
/// what its source did.
[[nodiscard]] ColumnPlan plan_column(const Table& table, std::size_t column, const NodeType& nodes,
                                     ColumnKind asked, ColumnKind hint);

/// Reads all of a table of text, to find the types that are not known yet.
void infer_types(OpenTable& table, std::vector<ColumnPlan>& plans, WriteBuilder& write);

}  // namespace shoal
