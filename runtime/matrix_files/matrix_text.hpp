#pragma once

#include <cstdint>

#include "runtime/matrix/block.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {

// Tiles as text, with numbers as Java prints them: 1.0, 1.0E-5, NaN and -Infinity.

/// A line of row, column and value for each non-zero, counted from 1.
[[nodiscard]] Buffer format_cells(const Area& tile, const MatrixBlock& block,
                                  std::uint64_t nonzeros, BufferPool& pool);

/// Every value, with commas between. A line ends with each of the tile's rows if it `ends_rows`.
[[nodiscard]] Buffer format_rows(const MatrixBlock& block, std::uint64_t nonzeros, bool ends_rows,
                                 BufferPool& pool);

}  // namespace shoal
