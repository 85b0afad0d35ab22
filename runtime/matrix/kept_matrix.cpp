#include "runtime/matrix/kept_matrix.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "runtime/matrix/row_sums.hpp"

namespace shoal {
namespace {

struct EntryHead {
  std::uint64_t tile;
  std::uint64_t form;
  std::uint64_t bytes;

  [[nodiscard]] std::uint64_t entry_bytes() const {
    return sizeof(EntryHead) + round_up(bytes, sizeof(double));
  }
};

EntryHead head_at(const Buffer& entries, std::uint64_t offset) {
  return entries.slice(offset, sizeof(EntryHead)).as<EntryHead>()[0];
}

MatrixBlock block_at(const Buffer& entries, std::uint64_t offset, const Area& tile) {
  const EntryHead head = head_at(entries, offset);
  return {tile.rows, tile.columns, static_cast<MatrixBlock::Form>(head.form),
          entries.slice(offset + sizeof head, head.bytes)};
}

void expect(bool holds) {
  if (!holds) fail(Errc::bad_format, "A server's answer does not fit the job's matrix.");
}

}  // namespace

Buffer KeptMatrix::encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                          BufferPool& pool) const {
  const bool is_sparse = nonzeros * sizeof(Cell) < tile.cells() * size_of(dtype_);
  const EntryHead head{
      tiling().tile_of(tile.row, tile.column),
      static_cast<std::uint64_t>(is_sparse ? MatrixBlock::Form::sparse : dense_form(dtype_)),
      is_sparse ? nonzeros * sizeof(Cell) : tile.cells() * size_of(dtype_)};
  Buffer entry = pool.take(head.entry_bytes());
  entry.as<std::uint64_t>().back() = 0;
  entry.as<EntryHead>()[0] = head;
  const Buffer body = entry.slice(sizeof head, head.bytes);
  if (!is_sparse) {
    std::memcpy(body.data(), block.dense(dtype_, pool).data(), head.bytes);
    return entry;
  }
  Cell* next = body.as<Cell>().data();
  block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
    *next++ = {row * tile.columns + column,
               dtype_ == DType::float32 ? static_cast<float>(value) : value};
  });
  return entry;
}

void KeptMatrix::write(std::uint64_t tile, const Buffer& bytes) {
  file_->write(bytes.chars());
  const auto form = static_cast<MatrixBlock::Form>(head_at(bytes, 0).form);
  entries_.push_back(
      {tile, std::exchange(bytes_, bytes_ + bytes.size()), form != MatrixBlock::Form::sparse});
}

void KeptMatrix::finish(std::uint64_t /*nonzeros*/) {
  if (bytes_ > 0) mapped_ = file_->map(0, bytes_);
}

Buffer KeptMatrix::entries(std::uint64_t& entry) const {
  constexpr std::uint64_t batch_bytes = std::uint64_t{4} << 20;
  const auto offset_of = [&](std::uint64_t i) {
    return i < entries_.size() ? entries_[i].offset : bytes_;
  };
  const std::uint64_t first = offset_of(entry);
  while (entry < entries_.size() && offset_of(entry) - first < batch_bytes) ++entry;
  Buffer batch = mapped_.slice(first, offset_of(entry) - first);
  if (entry >= entries_.size()) entry = 0;
  return batch;
}

std::uint64_t KeptMatrix::unpack(const Buffer& entries, Cutter& to) {
  const Tiling tiling = Tiling::in_bands(to.tiling().rows(), to.tiling().columns(), band_cells);
  std::uint64_t next_row = 0;
  for (std::uint64_t offset = 0; offset < entries.size();
       offset += head_at(entries, offset).entry_bytes()) {
    expect(entries.size() - offset >= sizeof(EntryHead));
    const EntryHead head = head_at(entries, offset);
    expect(head.tile < tiling.count() && head.bytes <= entries.size() - offset - sizeof head);
    const Area area = tiling.area(head.tile);
    const MatrixBlock block = block_at(entries, offset, area);
    if (block.is_sparse()) {
      block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
        expect(row < area.rows);
        to.add_cell(area.row + row, area.column + column, value);
      });
    } else {
      const DType dtype =
          block.form == MatrixBlock::Form::float32 ? DType::float32 : DType::float64;
      expect(head.bytes == area.cells() * size_of(dtype));
      to.add_dense(area, dtype, block.bytes, true);
    }
    next_row = area.row + (area.column + area.columns == tiling.columns() ? area.rows : 0);
  }
  to.flush();
  return next_row;
}

Buffer KeptMatrix::rows(std::span<const std::uint64_t> rows) const {
  const std::size_t size = size_of(dtype_);
  const std::uint64_t columns = tiling().columns();
  Buffer result = Buffer::allocate(rows.size() * columns * size);
  std::ranges::fill(result.as<char>(), 0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::uint64_t last_tile = tiling().tile_of(rows[i], columns - 1);
    auto entry = std::ranges::lower_bound(entries_, tiling().tile_of(rows[i], 0), {}, &Entry::tile);
    for (; entry != entries_.end() && entry->tile <= last_tile; ++entry) {
      const Area area = tiling().area(entry->tile);
      const MatrixBlock block = block_at(mapped_, entry->offset, area);
      const std::uint64_t first = (rows[i] - area.row) * area.columns;
      std::byte* const to = result.data() + (i * columns + area.column) * size;
      if (!block.is_sparse()) {
        std::memcpy(to, block.bytes.data() + first * size, area.columns * size);
        continue;
      }
      const auto cells = block.cells();
      auto cell = std::ranges::lower_bound(cells, first, {}, &Cell::at);
      for (; cell != cells.end() && cell->at < first + area.columns; ++cell) {
        std::ignore = store_number(cell->value, dtype_, to + (cell->at - first) * size);
      }
    }
  }
  return result;
}

const char* KeptMatrix::dense_row(std::uint64_t row) const {
  const std::uint64_t tile = tiling().tile_of(row, 0);
  const auto entry = entries_.size() == tiling().count()
                         ? entries_.begin() + static_cast<std::ptrdiff_t>(tile)
                         : std::ranges::lower_bound(entries_, tile, {}, &Entry::tile);
  if (entry == entries_.end() || entry->tile != tile || !entry->is_dense) return nullptr;
  const Area area = tiling().area(tile);
  if (area.columns != tiling().columns()) return nullptr;
  return mapped_.chars().data() + entry->offset + sizeof(EntryHead) +
         (row - area.row) * area.columns * size_of(dtype_);
}

Buffer KeptMatrix::sums(std::span<const std::uint64_t> rows, std::span<const std::uint32_t> ends,
                        const Buffer& weights) const {
  const std::size_t columns = tiling().columns();
  const std::size_t row_bytes = columns * size_of(dtype_);
  const Buffer result = Buffer::allocate(ends.size() * row_bytes);
  std::vector<const char*> places;
  std::vector<std::uint32_t> own_ends;
  std::vector<std::uint64_t> others;
  // A few sums at a time, because rows that are not dense have to be written out.
  for (std::size_t first = 0, begin = 0; first < ends.size(); first += own_ends.size()) {
    own_ends.clear();
    do {
      own_ends.push_back(static_cast<std::uint32_t>(ends[first + own_ends.size()] - begin));
    } while (first + own_ends.size() < ends.size() && own_ends.back() * columns < 8 * band_cells);
    places.clear();
    others.clear();
    for (const std::uint64_t row : rows.subspan(begin, own_ends.back())) {
      if (places.emplace_back(dense_row(row)) == nullptr) others.push_back(row);
    }
    std::ranges::sort(others);
    others.erase(std::ranges::unique(others).begin(), others.end());
    const Buffer written = this->rows(others);
    for (std::size_t i = 0; !others.empty() && i < places.size(); ++i) {
      if (places[i] != nullptr) continue;
      const auto place = std::ranges::lower_bound(others, rows[begin + i]) - others.begin();
      places[i] = written.chars().data() + static_cast<std::size_t>(place) * row_bytes;
    }
    const auto sum = [&]<class T>(T) {
      sum_rows(RowSums<T>{own_ends, places, dtype_,
                          weights.size() == 0 ? nullptr : weights.as<T>().data() + begin, columns,
                          result.as<T>().data() + first * columns});
    };
    dtype_ == DType::float32 ? sum(float{}) : sum(double{});
    begin += own_ends.back();
  }
  return result;
}

}  // namespace shoal
