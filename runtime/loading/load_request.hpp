#pragma once

#include "runtime/tables/table_source.hpp"

namespace shoal {

struct FeatureFile {
  std::string name;
  LoadSource matrix;  ///< Of arrays, the last column holds the rows.
};

/// What together makes one write.
struct LoadRequest {
  std::vector<LoadSource> edges = {};
  std::vector<LoadSource> nodes = {};
  std::vector<FeatureFile> features = {};
  LoadOptions options = {};
  std::optional<LoadSource> row_ids = {};  ///< A node table, with the id of each row of `features`.
};

struct LoadResult {
  std::uint64_t version = 0;
  std::vector<std::string> summaries = {};  ///< How each table was read, then what was added.
  std::vector<std::string> warnings = {};   ///< What the user may have meant otherwise.
};

}  // namespace shoal
