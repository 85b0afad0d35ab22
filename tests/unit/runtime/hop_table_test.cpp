#include "runtime/propagation/hop_table.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdint>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/unit/support.hpp"

namespace shoal {

TEST_CASE("Blocks that reach a table on disk at once each land in their own rows") {
  constexpr std::uint64_t threads = 4;
  std::vector<std::uint64_t> rows(40'000);
  std::iota(rows.begin(), rows.end(), 1);
  const Buffer all = Buffer::copy_of(std::span<const std::uint64_t>(rows));
  const testing::TempDirectory directory;
  HopTable table(rows.size(), sizeof rows[0], directory.path());
  std::vector<std::jthread> senders(threads);
  for (std::uint64_t first = 0; first < threads; ++first) {
    senders[first] = std::jthread([&, first] {
      for (std::uint64_t row = first; row < rows.size(); row += threads)
        table.put(row, all.slice(row * sizeof rows[0], sizeof rows[0]));
    });
  }
  senders.clear();
  CHECK(std::ranges::equal(table.read(0, rows.size()).as<std::uint64_t>(), rows));
}

}  // namespace shoal
