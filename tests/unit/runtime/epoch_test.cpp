#include <catch2/catch.hpp>
#include <numeric>

#include "runtime/sampling/epoch_plan.hpp"
#include "runtime/sampling/row_taker.hpp"
#include "runtime/sampling/shared_epochs.hpp"

namespace shoal {
namespace {

TEST_CASE("Trainers get the version of the first, while that one keeps it") {
  SharedEpochs<int> epochs;
  const auto join = [&](std::uint64_t rank, std::uint64_t attempt, int newest) {
    return epochs.join({7, rank, attempt}, std::make_shared<int>(newest));
  };
  auto first = join(1, 100, 1);
  CHECK(*join(0, 101, 2) == 1);
  CHECK(*epochs.join({8, 2, 102}, std::make_shared<int>(2)) == 2);

  SECTION("A repeated request is the same start") { CHECK(*join(0, 101, 3) == 1); }
  SECTION("Another start opens the epoch anew") {
    const auto again = join(0, 103, 3);
    CHECK(*again == 3);
    CHECK(*join(1, 104, 4) == 3);
  }
  SECTION("Nothing is kept for a trainer that has left") {
    first.reset();
    CHECK(*join(2, 105, 5) == 5);
  }
}

TEST_CASE("A listed epoch has the batches that are appended") {
  EpochPlan plan(std::make_shared<LoaderOptions>(LoaderOptions{.seeds = {10, 20, 30}}),
                 {.listed = true}, {});
  CHECK(plan.batches() == 0);
  plan.append({2, 0, 2});
  CHECK_THROWS_AS(plan.append({3}), Error);
  CHECK(plan.batches() == 1);
  CHECK(plan.query(0).seeds == std::vector<Key>{30, 10, 30});
}

TEST_CASE("Several threads take each row once") {
  constexpr std::size_t rows = 20'000;
  constexpr std::size_t width = 64;
  std::vector<std::uint64_t> values(rows * width);
  std::iota(values.begin(), values.end(), 0);
  std::vector<std::int64_t> places(rows);
  std::iota(places.rbegin(), places.rend(), 0);
  const RowTable table{chars_of(std::span(values)).data(), rows, width * sizeof values[0]};

  RowTaker taker;
  const Buffer taken = taker.take(table, places, 4);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    wrong += taken.as<std::uint64_t>()[i] != (rows - 1 - i / width) * width + i % width ? 1 : 0;
  CHECK(wrong == 0);
  places[5] = -1;
  CHECK_THROWS_AS(taker.take(table, places, 4), Error);
}

}  // namespace
}  // namespace shoal
