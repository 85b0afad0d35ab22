#pragma once

#include "runtime/relational/table_request.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

struct TablesRead {
  std::vector<std::string> summaries;  ///< Of a dry run: the text of a schema file.
  std::vector<std::string> warnings;
};

/// Upserts the tables into `write`, whose schema is still the graph's. Committing it fails with
/// Errc::write_conflict if another write has changed those tables meanwhile.
[[nodiscard]] TablesRead read_tables(const TableRequest& request, WriteBuilder& write,
                                     const StoredTables& stored);

}  // namespace shoal
