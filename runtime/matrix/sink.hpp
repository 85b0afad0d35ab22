#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "runtime/matrix/block.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {

/// Where a merged matrix goes. It chooses the tiles, so that it can take them in order.
class MatrixSink {
 public:
  /// Unless it `takes_empty_tiles`, those with only zeros are left out.
  MatrixSink(const Tiling& tiling, bool takes_empty_tiles)
      : tiling_(tiling), takes_empty_tiles_(takes_empty_tiles) {}
  MatrixSink(const MatrixSink&) = delete;
  MatrixSink& operator=(const MatrixSink&) = delete;
  virtual ~MatrixSink() = default;

  [[nodiscard]] const Tiling& tiling() const { return tiling_; }
  [[nodiscard]] bool takes_empty_tiles() const { return takes_empty_tiles_; }

  /// Runs on the mergers' threads, several at once.
  [[nodiscard]] virtual Buffer encode(const Area& tile, const MatrixBlock& block,
                                      std::uint64_t nonzeros, BufferPool& pool) const = 0;

  /// Takes what `encode` gave, in rising order of tile.
  virtual void write(std::uint64_t tile, const Buffer& bytes) = 0;
  virtual void finish(std::uint64_t /*nonzeros*/) {}

 private:
  Tiling tiling_;
  bool takes_empty_tiles_;
};

/// Hands on whole rows, a band at a time, from the first to the last.
class RowSink final : public MatrixSink {
 public:
  using Take = std::function<void(std::uint64_t first_row, const ArrayView& rows)>;

  /// A row is one value of `type`, which holds at least one number.
  RowSink(std::uint64_t rows, ValueType type, Take take)
      : MatrixSink(bands(rows, type.row_bytes() / size_of(type.dtype)), true),
        type_(std::move(type)),
        take_(std::move(take)) {}

  [[nodiscard]] Buffer encode(const Area& /*tile*/, const MatrixBlock& block,
                              std::uint64_t /*nonzeros*/, BufferPool& pool) const override {
    return block.dense(type_.dtype, pool);
  }

  void write(std::uint64_t tile, const Buffer& bytes) override {
    const Area area = tiling().area(tile);
    take_(area.row, {type_, area.rows, bytes.data()});
  }

 private:
  static Tiling bands(std::uint64_t rows, std::uint64_t columns) {
    return Tiling::in_bands(rows, columns, std::max(band_cells, columns));
  }

  ValueType type_;
  Take take_;
};

}  // namespace shoal
