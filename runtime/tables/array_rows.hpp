#pragma once

#include "runtime/tables/table.hpp"

namespace shoal {

/// A table whose columns are typed already. It holds one batch at a time.
class ArrayRows final : public Table {
 public:
  ArrayRows(const ArraySource& source, const LoadOptions& options)
      : ArrayRows(source, first_batch(source), options) {}

  bool next() override;
  std::size_t next_integer_rows(std::span<std::uint64_t> cells) override;

  [[nodiscard]] std::string_view cell(std::size_t column) const override;
  [[nodiscard]] std::optional<double> real(std::size_t column) const override;
  [[nodiscard]] const ArrayColumn* array(std::size_t column) const override {
    return &batch_[column];
  }
  [[nodiscard]] std::size_t array_row() const override { return taken_ - 1; }

  [[nodiscard]] std::string place() const override;
  [[nodiscard]] std::string place_of(const SampleRow& row) const override;
  [[nodiscard]] bool is_first_row() const override { return false; }
  [[nodiscard]] std::string describe() const override { return "in typed columns"; }

 private:
  using Batch = std::vector<ArrayColumn>;

  /// The first that has rows, if any does.
  [[nodiscard]] static Batch first_batch(const ArraySource& source);
  ArrayRows(const ArraySource& source, Batch first, const LoadOptions& options);

  /// Throws if a column has changed its shape, or changed between dates and other values.
  void check_types();
  [[nodiscard]] std::size_t batch_rows() const { return batch_[0].values.rows; }

  const ArraySource& source_;
  Batch batch_;
  std::size_t taken_ = 0;  // Of the batch.
  std::uint64_t rows_before_ = 0;
  mutable std::vector<std::string> texts_;
  std::vector<bool> are_dates_;
  std::vector<ValueType> shaped_;  // The type of each column's first value that had a shape.
};

[[nodiscard]] inline bool is_missing(const ArrayColumn& column, std::size_t row) {
  return column.missing.size() > 0 && column.missing.as<char>()[row] != 0;
}

/// The bytes of one row. Unlike a view of the array, this copies no shape.
[[nodiscard]] std::string_view bytes_of(const Array& array, std::size_t row);

}  // namespace shoal
