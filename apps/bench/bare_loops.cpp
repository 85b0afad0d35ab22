// What memory allows: each job's random reads, with nothing else. limits.py compiles and calls
// this.

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace {

constexpr std::size_t line_bytes = 64;

void prefetch_row(const char* row, std::size_t bytes) {
  for (std::size_t line = 0; line < bytes; line += line_bytes) __builtin_prefetch(row + line, 0, 2);
  __builtin_prefetch(row + bytes - 1, 0, 2);
}

}  // namespace

// In each of these, `places` has 64 entries more than `count`, to read ahead.
extern "C" {

std::uint32_t read_words(const std::uint32_t* words, const std::int64_t* places,
                         std::size_t count) {
  std::uint32_t sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    __builtin_prefetch(words + places[i + 64], 0, 2);
    sum += words[places[i]];
  }
  return sum;
}

void copy_rows(const char* rows, const std::int64_t* places, std::size_t count, std::size_t bytes,
               char* out) {
  for (std::size_t i = 0; i < count; ++i, out += bytes) {
    prefetch_row(rows + places[i + 16] * bytes, bytes);
    prefetch_row(out + 16 * bytes, bytes);
    std::memcpy(out, rows + places[i] * bytes, bytes);
  }
}
}
