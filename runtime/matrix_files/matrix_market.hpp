#pragma once

#include <functional>

#include "runtime/formats/records.hpp"

namespace shoal {

[[nodiscard]] bool is_matrix_market(Input& input);

/// Reads a Matrix Market file: coordinate or array; real, integer or pattern; general, symmetric
/// or skew-symmetric.
class MatrixMarket {
 public:
  enum class Field : std::uint8_t { real, integer, pattern };

  /// Indices count from 0. `integer` is exact, for that field only.
  struct Entry {
    std::uint64_t row = 0;
    std::uint64_t column = 0;
    double real = 1;
    std::int64_t integer = 1;
  };

  /// Reads the banner and the sizes.
  explicit MatrixMarket(Input& input);

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t columns() const { return columns_; }
  [[nodiscard]] Field field() const { return field_; }
  [[nodiscard]] bool is_symmetric() const { return symmetry_ != Symmetry::general; }
  [[nodiscard]] std::string place() const { return reader_.place(); }

  /// Visits each entry, and then its mirror image if the matrix is symmetric. Of an array, it
  /// visits every cell.
  /// Throws unless there are exactly as many as the file declares.
  void for_each(const std::function<void(const Entry&)>& visit);

 private:
  enum class Symmetry : std::uint8_t { general, symmetric, skew };

  void read_banner();
  bool next_row(std::size_t cells);
  [[nodiscard]] std::uint64_t whole_number(std::size_t cell, std::uint64_t min,
                                           std::uint64_t max) const;
  void read_value(Entry& entry) const;

  RecordReader reader_;
  bool coordinate_ = true;
  Field field_ = Field::real;
  Symmetry symmetry_ = Symmetry::general;
  std::uint64_t rows_ = 0;
  std::uint64_t columns_ = 0;
  std::uint64_t entries_ = 0;
};

}  // namespace shoal
