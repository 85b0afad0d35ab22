// The acceptance cases of tf.data's iterator metrics, through the actor, on a manual clock.

#include "actors/iterator_metrics.hpp"

#include <catch2/catch.hpp>
#include <thread>

namespace shoal {
namespace {

constexpr std::uint64_t second = 1'000'000;

struct Bench {
  caf::actor_system_config config;
  caf::actor_system system{config};
  std::atomic<std::uint64_t> now = 0;
  CallMeter meter;
  std::array<std::optional<Meters::Call>, 2> calls;

  std::shared_ptr<Meters> meters;

  explicit Bench(bool collects = true)
      : meter(system, 1, [this] { return now.load(); }),
        meters(collects ? meter.meters() : nullptr) {}

  void start(std::size_t call, std::uint64_t time) {
    now = time;
    calls.at(call).emplace(meters, 0);
  }

  void stop(std::size_t call, std::uint64_t time, std::uint64_t bytes = 0) {
    now = time;
    if (auto& running = calls.at(call)) running->deliver(bytes);
    calls.at(call).reset();
  }

  IteratorStats stats() { return meter.read().at(0); }

  /// Calls, sum of durations, lifetime, busy time and sum of gaps.
  using Totals = std::array<std::uint64_t, 5>;
  Totals totals() {
    const IteratorStats all = stats();
    return {all.calls(), all.durations_us.sum, all.lifetime_us, all.busy_us, all.gaps_us.sum};
  }
};

TEST_CASE_METHOD(Bench, "Before any call, everything is zero") {
  now = second;
  CHECK(stats() == IteratorStats{});
}

TEST_CASE_METHOD(Bench, "One call") {
  start(0, 0);
  stop(0, second);
  now = 9 * second;
  CHECK(totals() == Totals{1, second, second, second, 0});
  CHECK(stats().gaps_us.count() == 1);
  CHECK(stats().bytes_fetched == 0);
}

TEST_CASE("A meter that does not collect, like tf.data's on a TPU, changes nothing") {
  Bench bench(false);
  bench.start(0, 0);
  bench.stop(0, second);
  CHECK(bench.stats() == IteratorStats{});
}

TEST_CASE_METHOD(Bench, "Two threads call at once") {
  for (const std::size_t call : {0, 1}) std::jthread([&] { start(call, 0); }).join();
  for (const std::size_t call : {0, 1}) std::jthread([&] { stop(call, second); }).join();
  CHECK(totals() == Totals{2, 2 * second, second, second, 0});
  // The second call's gap of 0 is counted apart, so that it does not dilute the histogram.
  CHECK(stats().gaps_us.count() == 1);
  CHECK(stats().overlapped == 1);
}

TEST_CASE_METHOD(Bench, "Overlapping calls, with busy time current between their ends") {
  start(0, 0);
  start(1, second / 2);
  stop(0, second);
  CHECK(totals() == Totals{1, second, second, second, 0});
  now = 2 * second;
  CHECK(totals() == Totals{1, second, 2 * second, 2 * second, 0});
  stop(1, 2'500'000);
  CHECK(totals() == Totals{2, 3 * second, 2'500'000, 2'500'000, 0});
}

TEST_CASE_METHOD(Bench, "An idle gap counts for lifetime but not for busy time") {
  start(0, 0);
  stop(0, second, 400 + 8);
  start(0, 3 * second);
  stop(0, 4 * second);
  CHECK(totals() == Totals{2, 2 * second, 4 * second, 2 * second, 2 * second});
  CHECK(stats().gaps_us.min == 0);
  CHECK(stats().gaps_us.max == 2 * second);
  CHECK(stats().bytes_fetched == 408);
}

TEST_CASE_METHOD(Bench, "Nested calls") {
  start(0, 0);
  start(1, second);
  stop(1, 2 * second);
  stop(0, 4 * second);
  CHECK(totals() == Totals{2, 5 * second, 4 * second, 4 * second, 0});
}

TEST_CASE_METHOD(Bench, "An abandoned call freezes neither busy time nor gaps") {
  start(0, 0);
  now = second;
  calls[0].reset();
  start(0, 3 * second);
  stop(0, 4 * second);
  CHECK(totals() == Totals{1, second, 4 * second, 2 * second, 2 * second});
  CHECK(stats().abandoned == 1);
  CHECK(stats().in_flight == 0);
}

}  // namespace
}  // namespace shoal
