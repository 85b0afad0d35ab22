#pragma once

#include <optional>
#include <string>

#include "runtime/core/error.hpp"
#include "runtime/formats/layout.hpp"
#include "runtime/formats/numbers.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

using MaybeColumn = std::optional<std::size_t>;

/// A text table being loaded: its columns, which of them are spoken for, and its rows in turn.
class Table {
 public:
  Table(Input& input, TableKind kind, const LoadOptions& options);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const LoadOptions& options() const { return options_; }
  [[nodiscard]] const std::string& file() const { return input_.name(); }
  [[nodiscard]] bool has_header() const { return !layout_.header.empty(); }
  [[nodiscard]] bool decimal_comma() const { return decimal_comma_; }

  /// The header's name for a column, or one such as "column3".
  [[nodiscard]] std::string name_of(std::size_t column) const;

  /// The column that `flag` was given as `choice`; none if that is empty or "none".
  MaybeColumn claim_chosen(const std::string& choice, std::string_view flag);
  /// The free column with a usual name for the role. Two of them are ambiguous.
  MaybeColumn claim_named(Role role, std::string_view flag);
  MaybeColumn claim_if_free(std::size_t column);
  /// The first free column, passing over a row number while `wanted` others remain.
  MaybeColumn claim_first(std::size_t wanted);
  /// The columns left to become features.
  [[nodiscard]] std::vector<std::size_t> free_columns() const;

  /// Declares the node type whose ids these columns hold, and returns its index.
  std::size_t declare_ids(const std::string& type, std::span<const std::size_t> columns,
                          WriteBuilder& write);

  /// Moves to the next row of data. Throws if it has another width.
  bool next();
  /// After next(): a faster way through the rows ahead while they hold only plain whole numbers.
  /// Returns how many rows it wrote to `cells`.
  std::size_t next_integer_rows(std::span<std::uint64_t> cells) {
    if (has_string_ids_) return 0;
    return reader_.next_integer_rows(layout_.dialect.separator, layout_.width, cells);
  }

  [[nodiscard]] std::uint64_t line() const { return reader_.line(); }
  [[nodiscard]] std::string_view cell(std::size_t column) const { return reader_.cells()[column]; }

  /// The key of the id in a cell.
  [[nodiscard]] Key key(std::size_t column, std::size_t node_type, WriteBuilder& write) const;

  /// Throws an error about a cell of the current row: `cause` follows its place and its text.
  [[noreturn]] void refuse(std::size_t column, Errc code, std::string_view cause) const;

  /// Such as "comma-separated, with a header".
  [[nodiscard]] std::string describe() const;

 private:
  void check_comment() const;
  [[noreturn]] void refuse_id(std::size_t column, IdKind kind) const;

  Input& input_;
  const LoadOptions& options_;
  Layout layout_;
  RecordReader reader_;
  std::vector<bool> claimed_;
  bool decimal_comma_;
  bool has_string_ids_ = false;
};

}  // namespace shoal
