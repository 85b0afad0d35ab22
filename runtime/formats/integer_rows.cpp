#include "runtime/formats/integer_rows.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace shoal {
namespace {

struct Digits {
  std::size_t count;
  std::uint64_t value;
};

/// The digits at the start of eight readable bytes, found and converted with no loop.
Digits leading_digits(const char* at) {
  constexpr std::uint64_t each = 0x0101010101010101;
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  bytes ^= '0' * each;
  const std::uint64_t others = (bytes | (bytes + 0x76 * each)) & 0x80 * each;
  const auto count = static_cast<std::size_t>(std::countr_zero(others)) / 8;
  if (count == 0) return {0, 0};
  bytes <<= 64 - 8 * count;
  bytes = (bytes * 10 + (bytes >> 8)) & 0x00FF00FF00FF00FF;
  bytes = (bytes * 100 + (bytes >> 16)) & 0x0000FFFF0000FFFF;
  return {count, (bytes * 10000 + (bytes >> 32)) & 0xFFFFFFFF};
}

/// The start of the next row, or null if this one is not plain.
const char* take_row(const char* at, char separator, std::span<std::uint64_t> row) {
  static constexpr std::array<std::uint64_t, 9> tens{
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  for (std::size_t cell = 0;;) {
    Digits digits = leading_digits(at);
    if (digits.count == 8) {
      const Digits more = leading_digits(at + 8);
      digits = {8 + more.count, digits.value * tens[more.count] + more.value};
    }
    if (digits.count == 0 || (*at == '0' && digits.count > 1)) return nullptr;
    row[cell] = digits.value;
    at += digits.count;
    if (++cell == row.size()) break;
    if (*at++ != separator) return nullptr;
  }
  if (*at == '\r') ++at;
  return *at == '\n' ? at + 1 : nullptr;
}

}  // namespace

std::size_t take_integer_rows(std::string_view& text, char separator, std::size_t width,
                              std::span<std::uint64_t> cells) {
  const auto row_bytes_max = static_cast<std::ptrdiff_t>(17 * width + 1);
  const char* at = text.data();
  const char* const end = at + text.size();
  std::size_t rows = 0;
  for (; (rows + 1) * width <= cells.size() && end - at >= row_bytes_max; ++rows) {
    const char* const next = take_row(at, separator, cells.subspan(rows * width, width));
    if (next == nullptr) break;
    at = next;
  }
  text = {at, end};
  return rows;
}

}  // namespace shoal
