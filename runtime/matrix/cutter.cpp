#include "runtime/matrix/cutter.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace shoal {

void Cutter::add_cell(std::uint64_t row, std::uint64_t column, double value) {
  constexpr std::size_t entries_max = std::size_t{1} << 18;
  if (row - last_area_.row >= last_area_.rows || column - last_area_.column >= last_area_.columns) {
    last_tile_ = tiling_.tile_of(row, column);
    last_area_ = tiling_.area(last_tile_);
  }
  const std::uint64_t at = (row - last_area_.row) * last_area_.columns + column - last_area_.column;
  entries_.push_back({last_tile_, {at, value}});
  if (entries_.size() == entries_max) flush();
}

void Cutter::flush() {
  const auto place = [](const Entry& entry) { return std::pair(entry.tile, entry.cell.at); };
  if (!std::ranges::is_sorted(entries_, {}, place)) std::ranges::stable_sort(entries_, {}, place);
  PieceMemory memory;
  for (auto first = entries_.begin(); first != entries_.end();) {
    const std::uint64_t tile = first->tile;
    const auto last =
        std::find_if(first, entries_.end(), [&](const Entry& entry) { return entry.tile != tile; });
    const auto count = static_cast<std::size_t>(last - first);
    const Buffer cells = memory.take(count * sizeof(Cell));
    std::transform(first, last, cells.as<Cell>().begin(),
                   [](const Entry& entry) { return entry.cell; });
    const Area area = tiling_.area(tile);
    emit_({{tile, source_, 0, {0, 0, area.rows, area.columns}, count, cells.size()}, cells});
    first = last;
  }
  entries_.clear();
}

void Cutter::for_each_window(const Area& area,
                             const std::function<Piece(const Area&)>& make) const {
  const std::uint64_t bottom = area.row + area.rows;
  const std::uint64_t right = area.column + area.columns;
  for (Area window{area.row}; window.row < bottom && area.columns > 0; window.row += window.rows) {
    for (window.column = area.column; window.column < right; window.column += window.columns) {
      const std::uint64_t number = tiling_.tile_of(window.row, window.column);
      const Area tile = tiling_.area(number);
      window.rows = std::min(bottom, tile.row + tile.rows) - window.row;
      window.columns = std::min(right, tile.column + tile.columns) - window.column;
      Piece piece = make(window);
      piece.head.tile = number;
      piece.head.source = source_;
      piece.head.window = {window.row - tile.row, window.column - tile.column, window.rows,
                           window.columns};
      piece.head.bytes = piece.bytes.size();
      emit_(std::move(piece));
    }
  }
}

void Cutter::add_dense(const Area& area, DType dtype, const Buffer& values, bool shareable) {
  const std::size_t size = size_of(dtype);
  for_each_window(area, [&](const Area& window) {
    Piece piece{{.cells = window.cells(), .form = dense_form(dtype)}, values};
    if (shareable && window == area) return piece;
    piece.bytes = Buffer::allocate(window.cells() * size);
    for (std::uint64_t row = 0; row < window.rows; ++row) {
      const std::uint64_t first =
          (window.row - area.row + row) * area.columns + window.column - area.column;
      std::memcpy(piece.bytes.data() + row * window.columns * size, values.data() + first * size,
                  window.columns * size);
    }
    return piece;
  });
}

void Cutter::add_reference(const Area& area, std::uint64_t cells,
                           const std::function<Buffer(const Area&)>& describe) {
  for_each_window(area, [&](const Area& window) {
    Buffer where = describe(window);
    return Piece{{.cells = std::min(cells, window.cells()), .is_reference = true},
                 std::move(where)};
  });
}

}  // namespace shoal
