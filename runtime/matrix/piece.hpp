#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "runtime/matrix/block.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {

/// Some of one worker's values for one tile.
struct Piece {
  /// Written to the spill file as it is.
  struct Head {
    std::uint64_t tile = 0;
    std::uint64_t source = 0;    ///< Who made it. MergeRules turns that into a part.
    std::uint64_t sequence = 0;  ///< Its order of arrival, which counts within one source only.
    Area window = {};            ///< Within the tile. For sparse cells it is the whole tile.
    std::uint64_t cells = 0;     ///< How many values it holds.
    std::uint64_t bytes = 0;
    MatrixBlock::Form form = MatrixBlock::Form::sparse;
    bool is_reference = false;  ///< Its bytes only say where the values are.
  };

  Head head;
  Buffer bytes = {};
  std::optional<std::uint64_t> staged_at = {};  ///< Where its bytes are, while they are on disk.

  [[nodiscard]] std::uint64_t memory_bytes() const {
    constexpr std::uint64_t allocation_bytes = 128;
    return sizeof(Piece) + allocation_bytes + head.bytes;
  }
};

/// Memory for pieces. A very sparse matrix has one for each cell, so tiny ones share allocations.
class PieceMemory {
 public:
  [[nodiscard]] Buffer take(std::size_t bytes) {
    constexpr std::size_t shared_bytes = 2048;
    if (bytes > cache_line_bytes) return Buffer::allocate(bytes);
    if (used_ + bytes > shared_.size()) {
      shared_ = Buffer::allocate(shared_bytes);
      used_ = 0;
    }
    return shared_.slice(std::exchange(used_, used_ + round_up(bytes, sizeof(Cell))), bytes);
  }

 private:
  Buffer shared_;
  std::size_t used_ = 0;
};

}  // namespace shoal
