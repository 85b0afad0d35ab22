#pragma once

#include <cstdint>
#include <filesystem>

#include <atomic>
#include "runtime/matrix/cutter.hpp"

namespace shoal {

// Large blocks stay in their own files until their tile is merged, so that they are never staged.

/// Values by row, from `offset` in a file.
struct StoredValues {
  std::uint64_t offset = 0;
  DType dtype = DType::float64;
  bool is_big_endian = false;  ///< For float64 only.
  std::atomic<std::uint64_t>* tally =
      nullptr;  ///< Gains their non-zeros each time they are fetched.
};

void add_stored_values(Cutter& to, const Area& area, const std::filesystem::path& file,
                       const StoredValues& values);

/// A record's value in the binary block format, which covers exactly one tile.
void add_stored_record(Cutter& to, const Area& area, std::uint64_t cells,
                       const std::filesystem::path& file, const StoredValues& value,
                       std::uint64_t bytes);

/// MergeRules::fetch for both. It holds the file open only while it reads.
[[nodiscard]] MatrixBlock fetch_stored(const Buffer& reference, const Area& window,
                                       BufferPool& pool);

}  // namespace shoal
