#include "runtime/matrix_files/binary_matrix.hpp"

#include <absl/container/flat_hash_set.h>
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>

#include "runtime/matrix_files/big_endian.hpp"
#include "runtime/matrix_files/block_codec.hpp"
#include "runtime/matrix_files/sequence_file.hpp"
#include "runtime/matrix_files/stored_block.hpp"

namespace shoal {
namespace {

// A smaller block is cheaper to copy now than to open its file for again.
constexpr std::uint64_t stored_bytes_min = std::uint64_t{64} << 10;

class BinaryReader {
 public:
  BinaryReader(const MatrixFile& matrix, Cutter& to, bool is_original)
      : matrix_(matrix), to_(to), is_original_(is_original) {}

  void read(const std::filesystem::path& file, const Observer& observer) {
    constexpr std::uint64_t records_per_poll = 1024;
    SequenceReader reader(file);
    for (std::uint64_t count = 0; const auto record = reader.next(); ++count) {
      if (count % records_per_poll == 0) observer.poll();
      try {
        if (reader.holds_cells()) {
          take_cell(reader, *record);
        } else {
          take_block(reader, *record, file);
        }
      } catch (const Error& error) {
        if (error.code() != Errc::bad_format && error.code() != Errc::unsupported) throw;
        fail(error.code(), "{}: {}. Check its metadata, or write it again.",
             reader.place(record->start), error.what());
      }
    }
  }

  [[nodiscard]] const NonzeroBounds& found() const { return found_; }

 private:
  /// Where a record begins, if each covers `side` rows and columns.
  [[nodiscard]] Area corner_of(const SequenceReader::Record& record, std::uint64_t side,
                               std::string_view kind) const {
    const std::uint64_t row = static_cast<std::uint64_t>(record.row) - 1;
    const std::uint64_t column = static_cast<std::uint64_t>(record.column) - 1;
    if (row >= divide_up(matrix_.rows, side) || column >= divide_up(matrix_.columns, side)) {
      fail(Errc::bad_format, "{} ({}, {}) lies outside a matrix of {} x {}", kind, record.row,
           record.column, matrix_.rows, matrix_.columns);
    }
    return {row * side, column * side, std::min(side, matrix_.rows - row * side),
            std::min(side, matrix_.columns - column * side)};
  }

  void take_cell(SequenceReader& reader, const SequenceReader::Record& record) {
    if (record.value_bytes != sizeof(double))
      fail(Errc::bad_format, "a cell has 8 bytes, not {}", record.value_bytes);
    const auto value =
        load_big_endian<double>(reader.bytes_at(record.value_offset, sizeof(double)).data());
    ++found_.most;
    if (value == 0) return;
    const Area cell = corner_of(record, 1, "cell");
    to_.add_cell(cell.row, cell.column, value);
    ++found_.least;
  }

  void take_block(SequenceReader& reader, const SequenceReader::Record& record,
                  const std::filesystem::path& file) {
    const BlockHead head = BlockHead::parse(
        reader.bytes_at(record.value_offset,
                        std::min<std::uint64_t>(record.value_bytes, BlockHead::bytes_max)),
        record.value_bytes);
    if (head.rows * head.columns == 0) return;
    const Area area = corner_of(record, matrix_.block_size, "block");
    const bool is_empty = head.type == BlockHead::Type::empty;
    if (is_empty ? head.rows > area.rows || head.columns > area.columns
                 : head.rows != area.rows || head.columns != area.columns) {
      fail(Errc::bad_format,
           "block ({}, {}) is {} x {}, but in a matrix of {} x {} with blocks of {} it must be {} "
           "x {}",
           record.row, record.column, head.rows, head.columns, matrix_.rows, matrix_.columns,
           matrix_.block_size, area.rows, area.columns);
    }
    if (is_empty) return;
    if (!seen_.emplace(record.row, record.column).second) {
      fail(Errc::bad_format, "multiple {}blocks found at ({}, {})", is_original_ ? "compare " : "",
           record.row, record.column);
    }
    const bool is_large = record.value_bytes >= stored_bytes_min;
    found_.most += head.cells;
    if (is_large && head.type == BlockHead::Type::dense) {
      return add_stored_values(to_, area, file,
                               {record.value_offset + BlockHead::fixed_bytes, DType::float64, true,
                                matrix_.tally.get()});
    }
    if (is_large && to_.tiling().area(to_.tiling().tile_of(area.row, area.column)) == area) {
      return add_stored_record(to_, area, head.cells, file,
                               {record.value_offset, DType::float64, true, matrix_.tally.get()},
                               record.value_bytes);
    }
    const MatrixBlock block =
        decode_block(reader.bytes_at(record.value_offset, record.value_bytes), pool_);
    *matrix_.tally += block.count_nonzeros();
    if (!block.is_sparse()) return to_.add_dense(area, DType::float64, block.bytes, true);
    block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
      to_.add_cell(area.row + row, area.column + column, value);
    });
  }

  const MatrixFile& matrix_;
  Cutter& to_;
  bool is_original_;
  BufferPool pool_;
  absl::flat_hash_set<std::pair<std::int64_t, std::int64_t>> seen_;
  NonzeroBounds found_;
};

}  // namespace

NonzeroBounds read_binary(const MatrixFile& matrix, Cutter& to, const Observer& observer,
                          bool is_original) {
  BinaryReader reader(matrix, to, is_original);
  for (const std::filesystem::path& file : matrix.files) reader.read(file, observer);
  return reader.found();
}

}  // namespace shoal
