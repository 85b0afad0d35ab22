#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "runtime/core/file.hpp"
#include "runtime/matrix/cutter.hpp"
#include "runtime/matrix/sink.hpp"

namespace shoal {

/// A merged matrix in a file with no name, from which it can be read any number of times. Each tile
/// that is not empty is an entry: its number, form and size as three uint64, then its block's
/// bytes.
class KeptMatrix final : public MatrixSink {
 public:
  /// `dtype` is float32 or float64.
  KeptMatrix(std::uint64_t rows, std::uint64_t columns, DType dtype,
             const std::filesystem::path& directory)
      : MatrixSink(Tiling::in_bands(rows, columns, band_cells), false),
        dtype_(dtype),
        file_(File::temporary(directory)) {}

  [[nodiscard]] Buffer encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                              BufferPool& pool) const override;
  void write(std::uint64_t tile, const Buffer& bytes) override;
  void finish(std::uint64_t nonzeros) override;

  /// A few megabytes of entries from `entry` on. Moves `entry` past them, or to 0 at the end.
  [[nodiscard]] Buffer entries(std::uint64_t& entry) const;

  /// Adds the values of such entries to a source, and returns the first row that later ones can
  /// have.
  static std::uint64_t unpack(const Buffer& entries, Cutter& to);

  /// Dense rows, in the order listed.
  [[nodiscard]] Buffer rows(std::span<const std::uint64_t> rows) const;

  /// Weighted sums of the listed rows, as in RowSums. `weights` has the matrix's type, or is empty.
  [[nodiscard]] Buffer sums(std::span<const std::uint64_t> rows,
                            std::span<const std::uint32_t> ends, const Buffer& weights) const;

 private:
  /// Null unless the row lies in one dense tile.
  [[nodiscard]] const char* dense_row(std::uint64_t row) const;

  struct Entry {
    std::uint64_t tile;
    std::uint64_t offset;
    bool is_dense;
  };

  DType dtype_;
  std::shared_ptr<File> file_;
  std::vector<Entry> entries_;
  std::uint64_t bytes_ = 0;
  Buffer mapped_;
};

}  // namespace shoal
