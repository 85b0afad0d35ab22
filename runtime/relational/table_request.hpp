#pragma once

#include <filesystem>
#include <functional>

#include "runtime/graph/schema.hpp"
#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/query.hpp"
#include "runtime/tables/table_source.hpp"

namespace shoal {

/// What a user, a schema file or a database says of one table. What is absent is not said.
struct TablePlan {
  std::string name;
  std::optional<std::vector<std::string>> key = {};  ///< No columns for no key.
  std::vector<ForeignKey> links = {};                ///< With no parent, a column is no link.
  std::optional<std::string> time = {};              ///< Empty for no time.
  /// A column, and the name of a ColumnKind or "ignore".
  std::vector<std::pair<std::string, std::string>> kinds = {};
};

struct NamedTable {
  TablePlan declared;                ///< Its name, and what its source declares.
  std::function<LoadSource()> open;  ///< Each call starts at the first row.
  bool is_from_database = false;     ///< It is then whole, and its keys are all declared.
};

enum class LoadMode : std::uint8_t {
  upsert,
  replace,  ///< Rows that the load lacks are deleted from its tables.
  append,   ///< In a table with no key, every row is new.
};

inline constexpr std::array<std::string_view, 3> load_mode_names{"upsert", "replace", "append"};

/// Tables that together make one write. See docs/tables.md.
struct TableRequest {
  std::vector<NamedTable> tables;
  /// These win over what is declared. If there are none, a dry run proposes them.
  std::optional<std::vector<TablePlan>> plans = {};
  /// Takes the place of `plans`, and of all that is declared. Only its tables are loaded.
  std::filesystem::path schema_file = {};
  LoadMode mode = LoadMode::upsert;
  LoadOptions options = {};
};

/// The reads that a load makes of the tables that the graph has.
struct StoredTables {
  std::function<Buffer(const NodesQuery&)> nodes;
  std::function<Array(const StringIdsQuery&)> ids;
  std::function<std::vector<NamedArray>(const FeaturesQuery&)> features;
  std::function<Neighbors(const NeighborsQuery&)> neighbors;
};

/// What a load did with one table.
struct TableReport {
  TablePlan plan;  ///< With everything said.
  std::string summary = {};
  std::vector<std::string> counts = {};  ///< A line for each link, and for deleted rows.
  std::vector<std::string> warnings = {};
  std::vector<std::string> doubts = {};  ///< What a proposal could not decide.
};

}  // namespace shoal
