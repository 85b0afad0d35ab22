#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/core/array.hpp"
#include "runtime/core/buffer_pool.hpp"

namespace shoal {

struct Cell {
  std::uint64_t at;  ///< Its row in the block, times the block's columns, plus its column.
  double value;
};

/// The values of a rectangle, in one of three forms. Copies share them.
struct MatrixBlock {
  enum class Form : std::uint8_t { sparse, float32, float64 };

  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  Form form = Form::sparse;
  Buffer bytes = {};  ///< Cells in rising order, none if the block is empty; or all values by row.

  [[nodiscard]] bool is_sparse() const { return form == Form::sparse; }
  [[nodiscard]] std::span<const Cell> cells() const { return bytes.as<const Cell>(); }

  /// Calls `use` with a dense block's values, as a span of either type.
  auto with_values(const auto& use) const {
    return form == Form::float32 ? use(bytes.as<const float>()) : use(bytes.as<const double>());
  }

  /// Calls `visit(row, column, value)` row by row. NaN is not zero.
  void for_each_nonzero(const auto& visit) const {
    if (is_sparse()) {
      for (const Cell& cell : cells()) {
        if (cell.value != 0) visit(cell.at / columns, cell.at % columns, cell.value);
      }
      return;
    }
    with_values([&](auto values) {
      const auto* next = values.data();
      for (std::uint64_t row = 0; row < rows; ++row) {
        for (std::uint64_t column = 0; column < columns; ++column, ++next) {
          if (*next != 0) visit(row, column, static_cast<double>(*next));
        }
      }
    });
  }

  [[nodiscard]] std::uint64_t count_nonzeros() const;

  /// Every value by row, as `dtype`. Throws Errc::type_mismatch for one that it cannot hold.
  [[nodiscard]] Buffer dense(DType dtype, BufferPool& pool) const;
};

/// `dtype` is float32 or float64.
[[nodiscard]] constexpr MatrixBlock::Form dense_form(DType dtype) {
  return dtype == DType::float32 ? MatrixBlock::Form::float32 : MatrixBlock::Form::float64;
}

}  // namespace shoal
