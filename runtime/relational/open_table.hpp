#pragma once

#include "runtime/relational/table_request.hpp"
#include "runtime/tables/parts.hpp"
#include "runtime/tables/table.hpp"

namespace shoal {

/// One pass over a table's rows. Its first row always names its columns.
class OpenTable {
 public:
  OpenTable(const NamedTable& source, LoadOptions options, const Observer& observer);
  OpenTable(const OpenTable&) = delete;
  OpenTable& operator=(const OpenTable&) = delete;
  ~OpenTable() = default;

  [[nodiscard]] Table& operator*() const { return *table_; }
  [[nodiscard]] Table* operator->() const { return table_.get(); }

  [[nodiscard]] bool is_text() const { return parts_.has_value(); }

  /// Those that hold data, by place and by name.
  [[nodiscard]] const std::vector<std::size_t>& columns() const { return columns_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  /// In any case, if there is no doubt.
  [[nodiscard]] MaybeColumn find(const std::string& name) const;
  /// The one column of that name, or else those that it lists with commas; or none.
  [[nodiscard]] std::vector<std::size_t> find_all(const std::string& names) const;
  [[noreturn]] void fail_no_column(const std::string& name, std::string_view role) const;

 private:
  LoadOptions options_;
  LoadSource source_;
  std::optional<Parts> parts_;
  std::unique_ptr<Table> table_;
  std::vector<std::size_t> columns_;
  std::vector<std::string> names_;
};

[[nodiscard]] bool spells_date(std::string_view text, const LoadOptions& options);

/// Whether a column is typed as dates, or its first values are all text that spells one.
[[nodiscard]] bool holds_dates(const Table& table, std::size_t column);

/// The values of a column in the first rows, without those that are missing.
[[nodiscard]] std::vector<std::string_view> first_values(const Table& table, std::size_t column);

}  // namespace shoal
