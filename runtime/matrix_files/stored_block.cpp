#include "runtime/matrix_files/stored_block.hpp"

#include <fcntl.h>
#include <algorithm>
#include <string>

#include "runtime/core/file.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix_files/big_endian.hpp"
#include "runtime/matrix_files/block_codec.hpp"

namespace shoal {
namespace {

/// The file's path follows it.
struct Reference {
  StoredValues values;
  std::uint64_t row_stride = 0;
  std::uint64_t record_bytes = 0;  ///< 0 for plain values.

  [[nodiscard]] Buffer in(const std::filesystem::path& file) const {
    return Buffer::copy_of(std::string(reinterpret_cast<const char*>(this), sizeof *this) +
                           file.native());
  }
};

MatrixBlock fetch_record(const File& file, const Reference& where, const Area& window,
                         BufferPool& pool) {
  const Buffer value = pool.take(where.record_bytes);
  file.read_at(where.values.offset, value.as<char>());
  try {
    MatrixBlock block = decode_block(value.chars(), pool);
    if (block.rows != window.rows || block.columns != window.columns)
      fail(Errc::bad_format, "the block changed while it was read");
    return block;
  } catch (const Error& error) {
    fail(error.code(), "{}, byte {}: {}. Copy or write the file again.",
         printable(file.path().string()), where.values.offset, error.what());
  }
}

MatrixBlock fetch_values(const File& file, const Reference& where, const Area& window,
                         BufferPool& pool) {
  const std::uint64_t row_bytes = window.columns * size_of(where.values.dtype);
  const Buffer values = pool.take(window.rows * row_bytes);
  // A stretch is swapped while it is still in the cache.
  constexpr std::uint64_t stretch_bytes = std::uint64_t{256} << 10;
  const std::uint64_t rows_at_once =
      row_bytes == where.row_stride ? divide_up(stretch_bytes, row_bytes) : 1;
  for (std::uint64_t row = 0; row < window.rows; row += rows_at_once) {
    const Buffer stretch =
        values.slice(row * row_bytes, std::min(rows_at_once, window.rows - row) * row_bytes);
    file.read_at(where.values.offset + row * where.row_stride, stretch.as<char>());
    if (!where.values.is_big_endian) continue;
    for (double& value : stretch.as<double>())
      value = load_big_endian<double>(reinterpret_cast<const char*>(&value));
  }
  return {window.rows, window.columns, dense_form(where.values.dtype), values};
}

}  // namespace

void add_stored_values(Cutter& to, const Area& area, const std::filesystem::path& file,
                       const StoredValues& values) {
  const std::size_t size = size_of(values.dtype);
  to.add_reference(area, area.cells(), [&](const Area& window) {
    Reference where{values, area.columns * size};
    where.values.offset +=
        (window.row - area.row) * where.row_stride + (window.column - area.column) * size;
    return where.in(file);
  });
}

void add_stored_record(Cutter& to, const Area& area, std::uint64_t cells,
                       const std::filesystem::path& file, const StoredValues& value,
                       std::uint64_t bytes) {
  to.add_reference(area, cells,
                   [&](const Area& /*window*/) { return Reference{value, 0, bytes}.in(file); });
}

MatrixBlock fetch_stored(const Buffer& reference, const Area& window, BufferPool& pool) {
  const Reference where = reference.as<const Reference>()[0];
  const File file(reference.chars().substr(sizeof where), O_RDONLY);
  MatrixBlock block = where.record_bytes > 0 ? fetch_record(file, where, window, pool)
                                             : fetch_values(file, where, window, pool);
  if (where.values.tally != nullptr) *where.values.tally += block.count_nonzeros();
  return block;
}

}  // namespace shoal
