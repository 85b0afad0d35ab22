#pragma once

#include "runtime/tables/table.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// Declares the node type whose ids these columns hold, and returns its index.
std::size_t declare_ids(Table& table, std::span<const std::size_t> columns, const std::string& type,
                        WriteBuilder& write);

/// The key of the id in a cell of the current row. It is never rounded, and "007" is not 7 unless
/// the user has said so.
[[nodiscard]] Key read_id(const Table& table, std::size_t column, std::size_t node_type,
                          WriteBuilder& write);

/// Such as `int64 ids of type "user"`.
[[nodiscard]] std::string describe_ids(const NodeType& type);

}  // namespace shoal
