#include "runtime/formats/records.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "runtime/formats/integer_rows.hpp"

namespace shoal {
namespace {

using Outcome = RecordSplitter::Outcome;
using Cells = std::vector<std::string>;

Cells cells_of(const RecordSplitter& splitter) {
  return {splitter.cells().begin(), splitter.cells().end()};
}

TEST_CASE("A record cut anywhere is incomplete, never different") {
  const std::string whole = " a ,\"b\"\"\r\n,c\" ,,d e\r\n";
  RecordSplitter splitter({','});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    std::string_view text(whole.data(), size);
    REQUIRE(splitter.split(text, false) == Outcome::incomplete);
    REQUIRE(text.size() == size);
  }
  std::string_view text = whole;
  REQUIRE(splitter.split(text, false) == Outcome::record);
  CHECK(cells_of(splitter) == Cells{"a", "b\"\r\n,c", "", "d e"});
  CHECK(splitter.lines() == 2);
  CHECK(text.empty());
}

TEST_CASE("The integer fast path takes only rows that the general reader reads the same") {
  const char separator = GENERATE(',', '\t', ' ');
  std::mt19937 random(static_cast<unsigned>(separator));
  const std::string noise = std::string("0\r\n-.e /:\"\xB5") + separator;
  std::size_t taken = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string line;
    for (const char end : {separator, '\n'}) {
      for (auto digits = random() % 19; digits > 0; --digits)
        line += static_cast<char>('0' + random() % 10);
      if (random() % 4 == 0)
        line.insert(random() % (line.size() + 1), 1, noise[random() % noise.size()]);
      line += end;
    }
    line.append(40, '#');
    std::string_view fast = line;
    std::array<std::uint64_t, 2> row{};
    if (take_integer_rows(fast, separator, 2, row) == 0) continue;
    ++taken;
    std::string_view general = line;
    RecordSplitter splitter({separator});
    splitter.split(general, true);
    CAPTURE(line);
    REQUIRE(cells_of(splitter) == Cells{std::to_string(row[0]), std::to_string(row[1])});
    REQUIRE(fast == general);
  }
  CHECK(taken > 5000);
}

}  // namespace
}  // namespace shoal
