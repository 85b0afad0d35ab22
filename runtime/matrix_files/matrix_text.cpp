#include "runtime/matrix_files/matrix_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

namespace shoal {
namespace {

constexpr std::size_t number_bytes_max = 26;
constexpr std::size_t index_bytes_max = 14;

char* append(char* to, std::string_view text) { return std::ranges::copy(text, to).out; }

char* append_number(char* to, double value) {
  if (!std::isfinite(value))
    return append(to, std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  if (std::abs(value) >= 1e-3 && std::abs(value) < 1e7) {
    to = std::to_chars(to, to + number_bytes_max, value, std::chars_format::fixed).ptr;
    return value == std::trunc(value) ? append(to, ".0") : to;
  }
  std::array<char, number_bytes_max> digits{};
  const std::string_view text(
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific).ptr);
  const std::size_t mark = text.find('e');
  to = append(to, text.substr(0, mark));
  to = append(to, text.find('.') < mark ? "E" : ".0E");
  if (text[mark + 1] == '-') *to++ = '-';
  return append(to, text.substr(text[mark + 2] == '0' ? mark + 3 : mark + 2));
}

Buffer up_to(const Buffer& text, const char* end) {
  return text.slice(0, static_cast<std::size_t>(end - text.chars().data()));
}

}  // namespace

Buffer format_cells(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                    BufferPool& pool) {
  const Buffer text = pool.take(nonzeros * (2 * index_bytes_max + number_bytes_max + 1));
  char* to = text.as<char>().data();
  block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
    for (const std::uint64_t index : {tile.row + row + 1, tile.column + column + 1}) {
      to = append(std::to_chars(to, to + index_bytes_max, index).ptr, " ");
    }
    to = append(append_number(to, value), "\n");
  });
  return up_to(text, to);
}

Buffer format_rows(const MatrixBlock& block, std::uint64_t nonzeros, bool ends_rows,
                   BufferPool& pool) {
  const Buffer values = block.dense(DType::float64, pool);
  const Buffer text = pool.take(2 * block.rows * block.columns + nonzeros * number_bytes_max);
  const double* next = values.as<const double>().data();
  char* to = text.as<char>().data();
  for (std::uint64_t row = 0; row < block.rows; ++row) {
    for (std::uint64_t column = 0; column < block.columns; ++column, ++next) {
      to = append(*next == 0 ? append(to, "0") : append_number(to, *next), ",");
    }
    if (ends_rows) to[-1] = '\n';
  }
  return up_to(text, to);
}

}  // namespace shoal
