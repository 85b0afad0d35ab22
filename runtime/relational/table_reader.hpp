#pragma once

#include "runtime/relational/loaded_rows.hpp"

namespace shoal {

/// What the steps of one load share.
struct TableLoad {
  const TableRequest& request;
  const StoredTables& stored;
  WriteBuilder& write;
  Schema before;  ///< The graph's.
  StagingArea area;
};

/// One table of a load, with what the user, the graph and its source say of it taken together.
struct ResolvedTable {
  const NamedTable* source = nullptr;
  std::string name;  ///< Of its node type.
  TableSpec spec = {};
  decltype(TablePlan::kinds) kinds = {};   ///< As the user gave them.
  std::vector<std::string> left_out = {};  ///< Links that lead to no loaded table.
  bool has_time_been_said = false;
  std::vector<std::string> warnings = {};
};

/// Declares the table, and puts its rows and their values in the write. Links and times are left
/// for when all tables are read.
[[nodiscard]] LoadedRows read_rows(const ResolvedTable& table, TableLoad& load);

}  // namespace shoal
