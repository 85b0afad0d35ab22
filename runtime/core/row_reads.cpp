#include "runtime/core/row_reads.hpp"

#include <vector>

namespace shoal {
namespace {

/// Larger reads gain little, and would leave room for fewer in flight.
constexpr std::uint64_t merged_bytes_max = 32 << 10;

/// Whole blocks of one column, and the rows in them.
struct BlockRange {
  std::uint64_t begin;
  std::uint64_t end;
  std::span<const DiskRow> rows;
};

std::vector<BlockRange> merged_ranges(std::span<const Extent* const> columns,
                                      std::uint64_t row_bytes, std::span<const DiskRow> sorted) {
  std::vector<BlockRange> ranges;
  for (const DiskRow& row : sorted) {
    const Extent& column = *columns[row.column];
    const unsigned shift = column.segment()->block_shift();
    const std::uint64_t first = row.row * row_bytes;
    if (first + row_bytes > column.size())
      column.segment()->fail_damaged("a column is shorter than its table says");
    const std::uint64_t begin = first >> shift << shift;
    const std::uint64_t end =
        std::min(round_up(first + row_bytes, std::size_t{1} << shift), column.size());
    BlockRange* const last = ranges.empty() ? nullptr : &ranges.back();
    if (last != nullptr && last->rows[0].column == row.column && begin <= last->end &&
        (end == last->end || end - last->begin <= merged_bytes_max)) {
      *last = {last->begin, end, {last->rows.data(), &row + 1}};
    } else {
      ranges.push_back({begin, end, {&row, 1}});
    }
  }
  return ranges;
}

}  // namespace

std::uint64_t read_rows(std::span<const Extent* const> columns, std::size_t row_bytes,
                        std::span<DiskRow> rows, PageReader& reader, Control& control,
                        const std::function<void(const DiskRow&, const char* bytes)>& take) {
  std::ranges::sort(rows, {},
                    [](const DiskRow& row) { return std::uint64_t{row.column} << 32 | row.row; });
  const std::vector<BlockRange> ranges = merged_ranges(columns, row_bytes, rows);
  std::vector<PageReader::Read> reads;
  reads.reserve(ranges.size());
  std::uint64_t total = 0;
  for (const auto& [begin, end, own] : ranges) {
    const Extent& column = *columns[own[0].column];
    const std::uint64_t offset = (column.offset() + begin) / disk_page_bytes * disk_page_bytes;
    reads.push_back({column.segment()->file.get(), offset, column.offset() + end - offset});
    total += round_up(reads.back().bytes, disk_page_bytes);
  }
  reader.read(reads, control, [&](std::size_t i, const char* pages) {
    const auto& [begin, end, own] = ranges[i];
    const char* const blocks = pages + reads[i].bytes - (end - begin);
    columns[own[0].column]->verify_copy(begin, {blocks, end - begin});
    for (const DiskRow& row : own) take(row, blocks + (row.row * row_bytes - begin));
  });
  return total;
}

}  // namespace shoal
