#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/core/buffer.hpp"
#include "runtime/core/error.hpp"

namespace shoal {

/// A rectangle of a matrix. Indices count from 0.
struct Area {
  std::uint64_t row = 0;
  std::uint64_t column = 0;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;

  [[nodiscard]] std::uint64_t cells() const { return rows * columns; }
  bool operator==(const Area&) const = default;
};

inline constexpr std::uint64_t matrix_side_max = std::uint64_t{1} << 40;

/// Cuts a matrix into tiles, numbered row by row. Those at the edges are cut to size.
class Tiling {
 public:
  Tiling(std::uint64_t rows, std::uint64_t columns, std::uint64_t tile_rows,
         std::uint64_t tile_columns)
      : rows_(rows),
        columns_(columns),
        tile_rows_(tile_rows),
        tile_columns_(tile_columns),
        across_(divide_up(columns, tile_columns)) {
    if (std::max(rows, columns) > matrix_side_max ||
        __builtin_mul_overflow(divide_up(rows, tile_rows), across_, &count_)) {
      fail(
          Errc::limit_exceeded,
          "A matrix of {} x {} is too large: it has at most 2^40 rows or columns, and 2^64 blocks.",
          rows, columns);
    }
  }

  /// Tiles of about `cells` cells, whose order is that of the cells, row by row.
  [[nodiscard]] static Tiling in_bands(std::uint64_t rows, std::uint64_t columns,
                                       std::uint64_t cells) {
    const std::uint64_t width = std::clamp<std::uint64_t>(columns, 1, cells);
    return {rows, columns, cells / width, width};
  }

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t columns() const { return columns_; }
  [[nodiscard]] std::uint64_t count() const { return count_; }

  [[nodiscard]] std::uint64_t tile_of(std::uint64_t row, std::uint64_t column) const {
    return row / tile_rows_ * across_ + column / tile_columns_;
  }

  [[nodiscard]] Area area(std::uint64_t tile) const {
    const std::uint64_t row = tile / across_ * tile_rows_;
    const std::uint64_t column = tile % across_ * tile_columns_;
    return {row, column, std::min(tile_rows_, rows_ - row),
            std::min(tile_columns_, columns_ - column)};
  }

 private:
  std::uint64_t rows_;
  std::uint64_t columns_;
  std::uint64_t tile_rows_;
  std::uint64_t tile_columns_;
  std::uint64_t across_;
  std::uint64_t count_ = 0;
};

/// The size of a band of binary values: a few megabytes, so that it stays in the cache.
inline constexpr std::uint64_t band_cells = std::uint64_t{1} << 19;

}  // namespace shoal
