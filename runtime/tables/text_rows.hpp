#pragma once

#include <optional>

#include "runtime/tables/parts.hpp"
#include "runtime/tables/table.hpp"

namespace shoal {

/// A table in text files: the front one of `parts`, and those after it that have its columns.
/// A later part may repeat the header or lack it.
class TextRows final : public Table {
 public:
  TextRows(Parts& parts, TableKind kind, const LoadOptions& options)
      : TextRows(open(parts, kind, options), parts, kind, options) {}

  /// From now on even a line like "# a, b" is taken for a row that it may be, and refused.
  void doubt_every_comment() { is_strict_ = true; }

  bool next() override;
  std::size_t next_integer_rows(std::span<std::uint64_t> cells) override {
    return reader_->next_integer_rows(layout().dialect.separator, layout().width, cells);
  }

  [[nodiscard]] std::string_view cell(std::size_t column) const override {
    return reader_->cells()[column];
  }

  [[nodiscard]] std::string place() const override { return reader_->place(); }
  [[nodiscard]] std::string place_of(const SampleRow& row) const override;
  [[nodiscard]] bool is_first_row() const override { return reader_->line() == first_line_; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::string warning() const override { return warning_; }

 private:
  struct Opening {
    std::string name;
    Layout layout;
    bool has_rows = true;
  };

  [[nodiscard]] static Opening open(Parts& parts, TableKind kind, const LoadOptions& options);
  TextRows(Opening opening, Parts& parts, TableKind kind, const LoadOptions& options);

  bool next_in_part();
  void open_next_part();
  [[nodiscard]] bool repeats_header() const;
  void check_comment() const;
  void check_quoted_lines();
  /// With both flags, as an export gives them, every row is data as it stands.
  [[nodiscard]] bool is_exact() const { return options().header && options().comments; }

  Parts& parts_;
  TableKind kind_;
  std::unique_ptr<RecordReader> reader_;  // Null after the last row.
  std::uint64_t first_line_;              // Of the current part.
  std::uint64_t files_ = 1;
  bool starts_with_text_ = false;  // Or has no rows to tell by.
  bool is_strict_ = false;
  std::string warning_;
};

}  // namespace shoal
