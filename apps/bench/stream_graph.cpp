// Writes a graph that is too large to keep as files to standard output.
//
//   stream_graph edges NODES EDGES   TSV. Both ends follow the power law of make_graph.py.
//   stream_graph rows NODES WIDTH    Raw float32. Value j of row i is (31 i + j) mod 2^24.

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr std::size_t block_items = std::size_t{1} << 15;

bool put(const void* bytes, std::size_t size) {
  return std::fwrite(bytes, 1, size, stdout) == size;
}

bool write_edges(std::uint64_t nodes, std::uint64_t edges) {
  constexpr double rank_offset = 10;
  constexpr std::uint64_t prime = 2'654'435'761;  // Scatters the hubs over the ids.
  const double low = std::cbrt(rank_offset);
  const double range = std::cbrt(static_cast<double>(nodes) + rank_offset) - low;
  std::uint64_t state = 0;
  std::vector<char> text(block_items * 24);
  for (std::uint64_t done = 0; done < 2 * edges;) {
    char* next = text.data();
    for (std::size_t i = 0; i < block_items && done < 2 * edges; ++i, ++done) {
      state = state * 6'364'136'223'846'793'005 + 1'442'695'040'888'963'407;
      const std::uint64_t bits = (state ^ state >> 32) * 0x9E37'79B9'7F4A'7C15;
      const double root = low + range * static_cast<double>(bits >> 11) * 0x1p-53;
      const auto rank = static_cast<std::uint64_t>(std::abs(root * root * root - rank_offset));
      next = std::to_chars(next, next + 20, rank * prime % nodes).ptr;
      *next++ = done % 2 == 0 ? '\t' : '\n';
    }
    if (!put(text.data(), static_cast<std::size_t>(next - text.data()))) return false;
  }
  return true;
}

bool write_rows(std::uint64_t nodes, std::uint64_t width) {
  std::vector<float> values;
  for (std::uint64_t i = 0; i < nodes; ++i) {
    values.resize(values.size() + width);
    float* const row = &values[values.size() - width];
    const auto first = static_cast<std::uint32_t>(31 * i);
    for (std::uint32_t j = 0; j < width; ++j)
      row[j] = static_cast<float>(static_cast<std::int32_t>((first + j) & 0xFF'FFFF));
    if (values.size() < block_items && i + 1 < nodes) continue;
    if (!put(values.data(), values.size() * sizeof(float))) return false;
    values.clear();
  }
  return true;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const auto write = std::string_view(arguments[1]) == "edges" ? write_edges : write_rows;
  return write(std::stoull(arguments[2]), std::stoull(arguments[3])) ? 0 : 1;
}
