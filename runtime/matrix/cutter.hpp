#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/matrix/piece.hpp"

namespace shoal {

/// Cuts one source's values, which come in any order and shape, into pieces of tiles. The caller
/// has checked that they lie inside the matrix.
class Cutter {
 public:
  Cutter(const Tiling& tiling, std::uint64_t source, std::function<void(Piece)> emit)
      : tiling_(tiling), source_(source), emit_(std::move(emit)) {}

  [[nodiscard]] const Tiling& tiling() const { return tiling_; }

  void add_cell(std::uint64_t row, std::uint64_t column, double value);

  /// `values` are float32 or float64, by row. They are copied, unless they fit one tile and are
  /// `shareable`.
  void add_dense(const Area& area, DType dtype, const Buffer& values, bool shareable);

  /// Values that stay where they are, `cells` of them. `describe` says where those of a part of
  /// `area` are, for MergeRules::fetch.
  void add_reference(const Area& area, std::uint64_t cells,
                     const std::function<Buffer(const Area&)>& describe);

  /// Emits the cells that it still holds.
  void flush();

 private:
  struct Entry {
    std::uint64_t tile;
    Cell cell;
  };

  void for_each_window(const Area& area, const std::function<Piece(const Area&)>& make) const;

  Tiling tiling_;
  std::uint64_t source_;
  std::function<void(Piece)> emit_;
  std::vector<Entry> entries_;
  std::uint64_t last_tile_ = 0;
  Area last_area_;
};

}  // namespace shoal
