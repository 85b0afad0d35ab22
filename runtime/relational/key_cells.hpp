#pragma once

#include "runtime/relational/staged_column.hpp"
#include "runtime/tables/time_column.hpp"

namespace shoal {

/// The current row's date, if the cell is typed as one or is in ISO 8601.
[[nodiscard]] std::optional<Instant> exact_date(const Table& table, std::size_t column,
                                                DateParser& parser);

/// Reads the columns of a key, or of a foreign key, as one id.
///
/// Several columns are joined by commas, with a backslash before any comma or backslash of their
/// own. A date, be it typed or in ISO 8601, has one spelling, in UTC and with all its digits.
class KeyCells {
 public:
  KeyCells(const Table& table, std::vector<std::size_t> columns);

  [[nodiscard]] const std::vector<std::size_t>& columns() const { return columns_; }

  /// The current row's id, or none if a cell is empty. Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> text();

  /// The same as an integer, or none if a cell is empty. Throws if it is something else.
  [[nodiscard]] std::optional<Key> integer(IdKind kind, const std::string& parent);

 private:
  [[nodiscard]] std::optional<std::string_view> part(std::size_t number);

  const Table* table_;
  std::vector<std::size_t> columns_;
  DateParser dates_;
  std::string part_;
  std::string joined_;
};

/// The keys that a foreign key names, row by row.
class ParentKeys {
 public:
  /// Among tables that refer to each other, the kind of a parent's ids may not be known yet.
  ParentKeys(std::string parent, std::optional<IdKind> kind, StagingArea& area)
      : parent_(std::move(parent)), kind_(kind), keys_(area), integers_(area) {}

  /// Takes the current row's, and returns it as far as it is known.
  std::optional<Key> add(KeyCells& cells);

  [[nodiscard]] bool is_null(std::size_t row) const { return is_null_[row]; }

  /// None if it is null, or cannot be an id of that kind.
  [[nodiscard]] std::optional<Key> at(std::size_t row, IdKind kind) const {
    if (is_null_[row]) return std::nullopt;
    if (kind_ || kind == IdKind::string) return keys_[row];
    return is_integer_[row] ? std::optional(integers_[row]) : std::nullopt;
  }

 private:
  std::string parent_;
  std::optional<IdKind> kind_;
  std::vector<bool> is_null_;
  StagedColumn<Key> keys_;
  // With no kind, `keys_` takes the ids for strings, and these for integers.
  std::vector<bool> is_integer_;
  StagedColumn<Key> integers_;
};

}  // namespace shoal
