#pragma once

#include <functional>
#include <span>

#include "runtime/core/extent.hpp"
#include "runtime/core/page_reader.hpp"

namespace shoal {

struct DiskRow {
  std::uint32_t column;  ///< Its place among the extents.
  std::uint32_t row;
  std::uint32_t place;  ///< The caller's own.
};

/// Whether its rows can be read without mapping it.
[[nodiscard]] inline bool has_descriptor(const Extent* column) {
  return column != nullptr && column->segment()->file && column->segment()->file->file() != nullptr;
}

/// Sorts the rows, reads the blocks that hold them, with neighbours merged, and verifies those.
/// Calls `take` once for each row, in any order, and returns the bytes that were read.
std::uint64_t read_rows(std::span<const Extent* const> columns, std::size_t row_bytes,
                        std::span<DiskRow> rows, PageReader& reader, Control& control,
                        const std::function<void(const DiskRow&, const char* bytes)>& take);

}  // namespace shoal
