#include "runtime/metrics/iterator_metrics.hpp"

#include <catch2/catch.hpp>
#include <random>
#include <span>
#include <thread>
#include <utility>
#include "runtime/metrics/meters.hpp"

namespace shoal {
namespace {

using Kind = CallEvent::Kind;

struct Interval {
  std::uint64_t start;
  std::uint64_t stop;
};

/// The events of `calls` up to `now` with a final read, stamped in order of time.
std::vector<CallEvent> events_of(const std::vector<Interval>& calls, std::uint64_t now) {
  std::vector<CallEvent> events;
  for (std::uint64_t time = 0; time <= now; ++time) {
    for (const Kind kind : {Kind::start, Kind::stop}) {
      for (std::size_t i = 0; i < calls.size(); ++i) {
        if ((kind == Kind::start ? calls[i].start : calls[i].stop) != time) continue;
        const auto start = std::ranges::find(events, i, &CallEvent::bytes);
        events.push_back(
            {kind, {events.size(), time}, static_cast<std::uint64_t>(start - events.begin()), i});
      }
    }
  }
  events.push_back({Kind::read, {events.size(), now}});
  return events;
}

IteratorStats deliver(const std::vector<CallEvent>& events) {
  IteratorMetrics metrics;
  std::vector<IteratorMetrics::Reading> readings;
  for (const CallEvent& event : events) {
    for (const auto& reading : metrics.record(event)) readings.push_back(reading);
  }
  REQUIRE(readings.size() == 1);
  return readings[0].stats;
}

TEST_CASE("Busy time is the union of the calls, in any order of delivery") {
  const unsigned seed = GENERATE(range(0U, 200U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::vector<Interval> calls(1 + random() % 12);
  for (Interval& call : calls) {
    call.start = random() % 200;
    call.stop = call.start + random() % 40;
  }
  const std::uint64_t now = random() % 260;
  std::uint64_t covered = 0;
  for (std::uint64_t t = 0; t < now; ++t) {
    covered +=
        std::ranges::any_of(calls, [t](Interval c) { return c.start <= t && t < c.stop; }) ? 1 : 0;
  }

  auto events = events_of(calls, now);
  const IteratorStats in_order = deliver(events);
  CHECK(in_order.busy_us == covered);
  CHECK(in_order.lifetime_us == covered + in_order.gaps_us.sum);
  std::ranges::shuffle(events, random);
  CHECK(deliver(events) == in_order);
}

TEST_CASE("Busy time is the union of many threads' calls, in whatever order the batches arrive") {
  constexpr std::size_t threads = 6;
  constexpr std::size_t calls = 500;
  static thread_local std::uint64_t last_time = 0;
  std::uint64_t time = 0;
  std::vector<std::vector<CallEvent>> batches;
  const auto meters = std::make_shared<Meters>(
      1, [&] { return last_time = time += 1 + time % 7; },
      [&](std::vector<CallEvent> events) { batches.push_back(std::move(events)); });
  std::vector<std::pair<std::uint64_t, std::uint64_t>> intervals(threads * calls);
  {
    std::vector<std::jthread> callers(threads);
    for (std::size_t i = 0; i < threads; ++i) {
      callers[i] = std::jthread([&, i] {
        for (auto& [start, stop] : std::span(intervals).subspan(i * calls, calls)) {
          measure(meters, 0, [&start = start] {
            start = last_time;
            std::this_thread::yield();
          });
          stop = last_time;
        }
      });
    }
  }
  const Stamp read = meters->stamp_reads().at(0);
  std::ranges::shuffle(batches, std::mt19937_64(3));
  std::vector<CallEvent> events{{Kind::read, read}};
  for (const auto& batch : batches) events.insert(events.end(), batch.rbegin(), batch.rend());

  std::vector<bool> is_covered(time);
  for (const auto& [start, stop] : intervals) {
    for (std::uint64_t moment = start; moment < stop; ++moment) is_covered[moment] = true;
  }
  const IteratorStats stats = deliver(events);
  CHECK(stats.calls() == threads * calls);
  CHECK(std::cmp_equal(stats.busy_us, std::count(is_covered.begin(), is_covered.end(), true)));
}

TEST_CASE("A quantile lies within its bucket, and within the values") {
  Histogram histogram;
  for (std::uint64_t value = 100; value <= 10'000; ++value) histogram.add(value);
  CHECK(histogram.quantile(0) == 100);
  CHECK(histogram.quantile(0.5) == Approx(5050).margin(2));
  CHECK(histogram.quantile(1) == 10'000);
}

TEST_CASE("A stop with no start is counted, and changes nothing else") {
  const IteratorStats stats = deliver({{Kind::start, {0, 0}},
                                       {Kind::stop, {1, 5}, 0, 8},
                                       {Kind::stop, {2, 9}, 0, 8},
                                       {Kind::read, {3, 20}}});
  CHECK(stats.unmatched == 1);
  CHECK(stats.calls() == 1);
  CHECK(stats.busy_us == 5);
  CHECK(stats.lifetime_us == 5);
  CHECK(stats.bytes_fetched == 8);
}

TEST_CASE("Durations fall in tf.data's buckets, and in finer ones above a millisecond") {
  const auto tf_bucket = [](std::uint64_t duration) {
    Histogram histogram;
    histogram.add(duration);
    std::uint64_t bucket = 12;
    for (const unsigned limit : {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 1'000'000}) {
      bucket -= histogram.count_below(limit);
    }
    return bucket;
  };
  CHECK(tf_bucket(1) == 1);
  CHECK(tf_bucket(2) == 2);
  CHECK(tf_bucket(1024) == 11);
  CHECK(tf_bucket(1'000'000) == 12);

  Histogram histogram;
  for (const unsigned duration : {3'000, 30'000, 300'000}) histogram.add(duration);
  CHECK(std::ranges::max(histogram.counts) == 1);
  CHECK(histogram.min == 3'000);
  CHECK(histogram.max == 300'000);
  CHECK(histogram.sum_of_squares == 9e6 + 9e8 + 9e10);
}

}  // namespace
}  // namespace shoal
