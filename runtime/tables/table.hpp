#pragma once

#include <optional>
#include <string>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/formats/heading.hpp"
#include "runtime/graph/key.hpp"
#include "runtime/tables/layout.hpp"

namespace shoal {

using MaybeColumn = std::optional<std::size_t>;

/// A table being loaded, of text or of arrays: its columns, which of them are spoken for, and its
/// rows in turn.
class Table {
 public:
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const LoadOptions& options() const { return options_; }
  /// Safe to print.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool has_header() const { return !layout_.header.empty(); }
  [[nodiscard]] bool decimal_comma() const { return decimal_comma_; }

  /// A column with no name gets one such as "column3".
  [[nodiscard]] const Heading& heading(std::size_t column) const { return headings_[column]; }
  [[nodiscard]] const std::string& name_of(std::size_t column) const {
    return headings_[column].name;
  }

  /// The column that `flag` was given as `choice`; none if that is empty or "none".
  MaybeColumn claim_chosen(const std::string& choice, std::string_view flag);
  /// The free column that is marked for the role, or else has a usual name for it. Two of them are
  /// ambiguous.
  MaybeColumn claim_named(Role role, std::string_view flag);
  MaybeColumn claim_if_free(std::size_t column);
  /// The first free column, passing over a row number while `wanted` others remain.
  MaybeColumn claim_first(std::size_t wanted);
  /// The columns left to become features.
  [[nodiscard]] std::vector<std::size_t> free_columns() const;

  /// Throws if every point in the first rows of a column of numbers could mark thousands.
  void refuse_thousands(std::size_t column) const;

  /// Says, for the summary, what became of a column.
  void note_use(std::size_t column, std::string use) { uses_[column] = std::move(use); }
  /// A line for the table, and one for each column.
  [[nodiscard]] std::string summary(std::uint64_t rows) const;

  /// Moves to the next row of data. Throws if it has another width.
  virtual bool next() = 0;
  /// After next(): a faster way through the rows ahead while they hold only whole numbers from 0.
  /// Returns how many rows it wrote to `cells`.
  virtual std::size_t next_integer_rows(std::span<std::uint64_t> cells) = 0;

  /// Any cell of the current row can be had as text, which lasts until that cell is asked for
  /// again.
  [[nodiscard]] virtual std::string_view cell(std::size_t column) const = 0;
  [[nodiscard]] virtual std::optional<double> real(std::size_t column) const {
    return parse_real(cell(column), decimal_comma_);
  }
  /// In a table of arrays, the column's current batch, and the current row's place in it.
  [[nodiscard]] virtual const ArrayColumn* array(std::size_t /*column*/) const { return nullptr; }
  [[nodiscard]] virtual std::size_t array_row() const { return 0; }

  /// Tells it that an id could look like a comment.
  void expect_string_ids() { has_string_ids_ = true; }
  [[nodiscard]] bool has_string_ids() const { return has_string_ids_; }

  /// Such as "edges.csv:12".
  [[nodiscard]] virtual std::string place() const = 0;
  [[nodiscard]] virtual std::string place_of(const SampleRow& row) const = 0;
  [[nodiscard]] virtual bool is_first_row() const = 0;
  /// Such as "separated by tabs, with a header".
  [[nodiscard]] virtual std::string describe() const = 0;

  /// After the last row: a doubt about how the rows were split, or nothing.
  [[nodiscard]] virtual std::string warning() const { return {}; }

  /// Throws an error about a cell of the current row: `cause` follows its place and its text.
  [[noreturn]] void refuse(std::size_t column, Errc code, std::string_view cause) const;

 protected:
  Table(std::string name, Layout layout, const LoadOptions& options);

 private:
  std::string name_;
  Layout layout_;
  const LoadOptions& options_;
  std::vector<Heading> headings_;
  std::vector<bool> claimed_;
  std::vector<std::string> uses_;
  bool decimal_comma_;
  bool has_string_ids_ = false;
};

}  // namespace shoal
