#pragma once

#include "runtime/relational/table_request.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// The categories that no row of one version has. They are the values of rows that were removed or
/// changed, so a compaction erases them.
class UnusedCategories {
 public:
  /// `stored` must read the version of `schema`. Each table is read until all its codes are found.
  UnusedCategories(const Schema& schema, const StoredTables& stored);

  [[nodiscard]] bool empty() const { return columns_.empty(); }

  /// Throws Errc::write_conflict, now or at the commit, if one of the tables has changed since.
  void erase(WriteBuilder& write) const;

 private:
  struct Column {
    std::size_t type;
    std::uint64_t revision;
    std::string name;
    std::vector<std::size_t> codes = {};
  };

  std::vector<Column> columns_;
};

}  // namespace shoal
