#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtime/relational/table_request.hpp"

namespace shoal {

/// Numbers the rows of a table with no key. One that equals a row of the graph is that row, so that
/// loading a table twice does not double it.
class KeylessRows {
 public:
  /// `columns_hash` stands for the columns that the rows' hashes cover.
  KeylessRows(const NodeType& nodes, bool is_new, std::uint64_t columns_hash, LoadMode mode,
              const StoredTables& stored);

  [[nodiscard]] Key key_for(std::uint64_t row_hash);
  [[nodiscard]] std::uint64_t next_row() const { return next_row_; }

  /// Throws unless the rows were plainly the whole table, or plainly all new.
  void refuse_doubt(const std::string& table, bool is_whole) const;

 private:
  absl::flat_hash_map<std::uint64_t, std::vector<Key>> unmatched_;  // Each in falling order.
  std::uint64_t next_row_ = 0;
  std::uint64_t stored_ = 0;
  std::uint64_t matched_ = 0;
  LoadMode mode_;
  bool has_other_columns_ = false;
};

}  // namespace shoal
