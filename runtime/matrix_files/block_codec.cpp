#include "runtime/matrix_files/block_codec.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/matrix_files/big_endian.hpp"

namespace shoal {
namespace {

using Type = BlockHead::Type;

std::size_t count_bytes(const BlockHead& head) {
  const bool is_wide = head.type == Type::sparse &&
                       head.rows * head.columns > std::numeric_limits<std::int32_t>::max();
  return is_wide ? 8 : 4;
}

char* store_index(char* to, std::uint64_t index) {
  return store_big_endian(to, static_cast<std::uint32_t>(index));
}

template <class T>
T take(const char*& from) {
  return load_big_endian<T>(std::exchange(from, from + sizeof(T)));
}

void decode_cells(const BlockHead& head, const char* from, std::span<Cell> cells) {
  std::size_t done = 0;
  const auto take_cell = [&](std::uint64_t row) {
    const bool has_column = head.type == Type::sparse || head.columns > 1;
    const std::uint64_t column = has_column ? take<std::uint32_t>(from) : 0;
    if (row >= head.rows || column >= head.columns) {
      fail(Errc::bad_format, "a block of {} x {} has a cell at row {}, column {}", head.rows,
           head.columns, row + 1, column + 1);
    }
    cells[done++] = {row * head.columns + column, take<double>(from)};
  };
  while (head.type == Type::ultra_sparse && done < cells.size())
    take_cell(take<std::uint32_t>(from));
  for (std::uint64_t row = 0; head.type == Type::sparse && row < head.rows; ++row) {
    const std::size_t end = done + take<std::uint32_t>(from);
    if (end > cells.size() || (row + 1 == head.rows && end < cells.size())) {
      fail(Errc::bad_format, "the rows of a block do not hold the {} cells that it declares",
           cells.size());
    }
    while (done < end) take_cell(row);
  }
  if (!std::ranges::is_sorted(cells, {}, &Cell::at)) std::ranges::sort(cells, {}, &Cell::at);
  if (std::ranges::adjacent_find(cells, {}, &Cell::at) != cells.end())
    fail(Errc::bad_format, "a block has one cell twice");
}

}  // namespace

std::uint64_t BlockHead::value_bytes() const {
  switch (type) {
    case Type::empty: break;
    case Type::ultra_sparse: return fixed_bytes + 4 + cells * (columns > 1 ? 16 : 12);
    case Type::sparse: return fixed_bytes + count_bytes(*this) + 4 * rows + 12 * cells;
    case Type::dense: return fixed_bytes + 8 * cells;
  }
  return fixed_bytes;
}

BlockHead BlockHead::choose(std::uint64_t rows, std::uint64_t columns, std::uint64_t nonzeros) {
  if (nonzeros == 0) return {rows, columns};
  const BlockHead dense{rows, columns, Type::dense, rows * columns};
  const BlockHead sparse{rows, columns, Type::sparse, nonzeros};
  const BlockHead ultra_sparse{rows, columns, Type::ultra_sparse, nonzeros};
  const bool is_thin = 10 * nonzeros < 4 * dense.cells;
  if (!is_thin || std::min(sparse.value_bytes(), ultra_sparse.value_bytes()) >= dense.value_bytes())
    return dense;
  return nonzeros < rows ? ultra_sparse : sparse;
}

BlockHead BlockHead::parse(std::string_view start, std::uint64_t value_bytes) {
  if (start.size() < fixed_bytes)
    fail(Errc::bad_format, "a block cannot have only {} bytes", value_bytes);
  const char* from = start.data();
  const auto rows = take<std::int32_t>(from);
  const auto columns = take<std::int32_t>(from);
  const auto type = static_cast<unsigned char>(*from++);
  if (type > static_cast<unsigned char>(Type::dense)) {
    fail(type == 4 ? Errc::unsupported : Errc::bad_format,
         "a block has type {}, and Shoal reads types 0 to 3", type);
  }
  if (rows < 0 || columns < 0) fail(Errc::bad_format, "a block cannot be {} x {}", rows, columns);
  BlockHead head{static_cast<std::uint64_t>(rows), static_cast<std::uint64_t>(columns),
                 static_cast<Type>(type)};
  if (head.type == Type::dense) {
    head.cells = head.rows * head.columns;
  } else if (head.type != Type::empty && start.size() >= fixed_bytes + count_bytes(head)) {
    head.cells = count_bytes(head) == 8 ? take<std::uint64_t>(from) : take<std::uint32_t>(from);
  }
  if (head.cells > std::min(value_bytes, head.rows * head.columns) ||
      head.value_bytes() != value_bytes) {
    fail(Errc::bad_format, "a block of {} x {} with {} values cannot have {} bytes", rows, columns,
         head.cells, value_bytes);
  }
  return head;
}

void encode_block(const BlockHead& head, const MatrixBlock& block, char* to, BufferPool& pool) {
  to = store_index(store_index(to, head.rows), head.columns);
  *to++ = static_cast<char>(head.type);
  if (head.type == Type::empty) return;
  if (head.type == Type::dense) {
    const Buffer values = block.dense(DType::float64, pool);
    for (const double value : values.as<const double>()) to = store_big_endian(to, value);
    return;
  }
  to = count_bytes(head) == 8 ? store_big_endian(to, head.cells) : store_index(to, head.cells);
  if (head.type == Type::ultra_sparse) {
    return block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
      to = store_index(to, row);
      to = store_big_endian(head.columns > 1 ? store_index(to, column) : to, value);
    });
  }
  std::uint64_t rows_begun = 0;
  std::uint64_t count = 0;
  char* count_at = nullptr;
  const auto begin_rows = [&](std::uint64_t rows) {
    for (; rows_begun < rows; ++rows_begun) {
      count = 0;
      count_at = std::exchange(to, store_index(to, 0));
    }
  };
  block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
    begin_rows(row + 1);
    store_index(count_at, ++count);
    to = store_big_endian(store_index(to, column), value);
  });
  begin_rows(head.rows);
}

MatrixBlock decode_block(std::string_view value, BufferPool& pool) {
  const BlockHead head = BlockHead::parse(value, value.size());
  MatrixBlock block{head.rows, head.columns};
  const char* from = value.data() + BlockHead::fixed_bytes;
  if (head.type == Type::dense) {
    block.form = MatrixBlock::Form::float64;
    block.bytes = pool.take(head.cells * sizeof(double));
    for (double& number : block.bytes.as<double>()) number = take<double>(from);
  } else if (head.type != Type::empty) {
    block.bytes = pool.take(head.cells * sizeof(Cell));
    decode_cells(head, from + count_bytes(head), block.bytes.as<Cell>());
  }
  return block;
}

}  // namespace shoal
