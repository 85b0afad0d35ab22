#pragma once

#include "runtime/relational/table_request.hpp"

// The TOML file that says how tables make a graph. docs/tables.md has its form.

namespace shoal {

[[nodiscard]] std::vector<TablePlan> read_schema_file(const std::filesystem::path& path);

/// Such a file, with each table's counts, warnings and doubts as comments.
[[nodiscard]] std::string schema_file_text(std::span<const TableReport> tables);

}  // namespace shoal
