#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <random>
#include <vector>

#include <numeric>
#include "runtime/jobs/task_queue.hpp"
#include "runtime/matrix/matrix_merge.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

using Sizes = std::vector<std::uint64_t>;
using testing::error_of;

Sizes sizes_of(std::uint64_t iterations, const Partitioning& how) {
  TaskPlan plan(iterations, how);
  Sizes sizes;
  while (const auto task = plan.next()) {
    CHECK(task->first == std::reduce(sizes.begin(), sizes.end()));
    sizes.push_back(task->count);
  }
  return sizes;
}

TEST_CASE("The partitioners cut a loop as SystemDS's do") {
  CHECK(sizes_of(3, {"naive"}) == Sizes{1, 1, 1});
  CHECK(sizes_of(10, {"fixed", 1, 4}) == Sizes{4, 4, 2});
  CHECK(sizes_of(10, {"static", 4}) == Sizes{3, 3, 2, 2});
  CHECK(sizes_of(2, {"static", 4}) == Sizes{1, 1});
  CHECK(sizes_of(101, {"factoring", 4}) ==
        Sizes{13, 13, 13, 13, 7, 7, 7, 7, 3, 3, 3, 3, 2, 2, 2, 2, 1});
  CHECK(sizes_of(20, {"factoring", 2, 1, 4}) == Sizes{5, 5, 4, 4, 2});
  CHECK(sizes_of(20, {"factoring", 2, 1, 1, 3}) == Sizes{3, 3, 3, 3, 2, 2, 1, 1, 1, 1});
  CHECK(sizes_of(0, {}).empty());
  CHECK(error_of([] { return TaskPlan(5, {"fixed", 1, 0}); }) == "invalid_argument");
  CHECK(error_of([] { return TaskPlan(~0ULL, {"naive"}); }) == "limit_exceeded");
}

TEST_CASE("A loop includes both ends, and a falling one rises") {
  CHECK(Loop(1, 10, 3).size() == 4);
  CHECK(Loop(1, 0, 1).size() == 0);
  const Loop falling(10, -1, -4);
  CHECK(falling.size() == 3);
  CHECK(falling[0] == 2);
  CHECK(falling[2] == 10);
  CHECK(error_of([] { return Loop(1, 2, 0); }) == "invalid_argument");
}

TEST_CASE("Only the attempt that finishes a task counts") {
  TaskQueue queue(TaskPlan(1, {}), Seconds(5), 2);
  REQUIRE(queue.take(11, "slow", Seconds(0)));
  CHECK(queue.take(11, "slow", Seconds(1)));
  CHECK_FALSE(queue.take(22, "fast", Seconds(6)));
  CHECK(queue.silent(Seconds(6)).empty());
  CHECK(queue.silent(Seconds(7)) == std::vector<std::uint64_t>{11});
  queue.give_up(11, "It was silent.");
  CHECK_FALSE(queue.take(11, "slow", Seconds(7)));
  REQUIRE(queue.take(22, "fast", Seconds(7)));
  CHECK_FALSE(queue.finish(11));
  CHECK(queue.finish(22));
  CHECK(queue.finish(22));
  CHECK(queue.iterations_done() == 1);
  CHECK(queue.worker_of(0) == "fast");
}

MergerPort on_threads(std::shared_ptr<Merger> merger) {
  return [merger = std::move(merger)](MergeStep step) {
    return std::async(std::launch::async, &Merger::step, merger, std::move(step));
  };
}

TEST_CASE("A sum does not depend on the order of arrival, the mergers or the memory") {
  constexpr std::uint64_t rows = 3000;
  constexpr std::uint64_t columns = 600;
  constexpr std::uint64_t workers = 5;
  struct Write {
    std::uint64_t worker;
    std::uint64_t row;
    double value;
  };
  std::mt19937_64 random(1);
  std::vector<Write> writes;
  std::vector<double> expected(rows);
  for (std::uint64_t worker = 1; worker <= workers; ++worker) {
    for (std::uint64_t row = worker; row < rows; row += 7 + worker) {
      writes.push_back({worker, row, std::exp(std::normal_distribution(0.0, 9.0)(random))});
      expected[row] += writes.back().value;
    }
  }
  const testing::TempDirectory directory;
  for (const std::uint64_t memory :
       {std::uint64_t{0}, std::uint64_t{100'000}, default_merge_bytes}) {
    std::ranges::shuffle(writes, random);
    std::vector<double> sums;
    RowSink sink(rows, {DType::float64, {columns}},
                 [&](std::uint64_t /*first*/, const ArrayView& band) {
                   for (std::size_t i = 0; i < band.rows(); ++i)
                     sums.push_back(reinterpret_cast<const double*>(band[i].data())[columns - 1]);
                 });
    MergeRules rules{true};
    MatrixMerge merge(sink, rules, {{memory, directory.path()}, 3, on_threads});
    for (const Write& write : writes) {
      Cutter source = merge.source(write.worker);
      const Buffer row = Buffer::of<double>(columns);
      std::ranges::fill(row.as<double>(), write.value);
      source.add_dense({write.row, 0, 1, columns}, DType::float64, row, true);
    }
    const MergeSummary summary = merge.finish();
    CHECK(sums == expected);
    CHECK(summary.nonzeros ==
          columns * (rows - static_cast<std::uint64_t>(std::ranges::count(expected, 0.0))));
    CHECK((summary.staged_bytes > 0) == (memory < default_merge_bytes));
    CHECK(std::filesystem::is_empty(directory.path()));
  }
}

}  // namespace

}  // namespace shoal
