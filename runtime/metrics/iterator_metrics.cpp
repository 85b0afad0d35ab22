#include "runtime/metrics/iterator_metrics.hpp"

#include <fmt/core.h>

#include "runtime/core/text.hpp"

namespace shoal {
namespace {

std::uint64_t elapsed(std::uint64_t from, std::uint64_t to) { return to > from ? to - from : 0; }

}  // namespace

std::string IteratorStats::report() const {
  const auto milliseconds = [&](double share) { return durations_us.quantile(share) / 1000; };
  return fmt::format(
      "{} {}, {} in {:.3f} s\n"
      "Waited for data {:.3f} s ({:.0f}%)\n"
      "A batch: p50 {:.2f} ms, p90 {:.2f} ms, p99 {:.2f} ms, most {:.2f} ms",
      with_commas(calls()), calls() == 1 ? "batch" : "batches", format_bytes(bytes_fetched),
      ratio(lifetime_us, 1'000'000), ratio(busy_us, 1'000'000), 100 * ratio(busy_us, lifetime_us),
      milliseconds(0.5), milliseconds(0.9), milliseconds(0.99), milliseconds(1));
}

std::vector<IteratorMetrics::Reading> IteratorMetrics::record(const CallEvent& event) {
  early_.emplace(event.stamp.sequence, event);
  std::vector<Reading> readings;
  while (const auto next = early_.extract(next_sequence_)) {
    apply(next.mapped());
    if (next.mapped().kind == CallEvent::Kind::read) readings.push_back({next_sequence_, stats_});
    ++next_sequence_;
  }
  return readings;
}

void IteratorMetrics::apply(const CallEvent& event) {
  const std::uint64_t now = event.stamp.time_us;
  const bool busy = !start_times_.empty();
  const bool starts = event.kind == CallEvent::Kind::start;
  // Idle time joins the lifetime only once another call follows it.
  if (busy || starts) {
    const std::uint64_t passed = elapsed(counted_until_.value_or(now), now);
    counted_until_ = counted_until_.value_or(now) + passed;
    stats_.lifetime_us += passed;
    if (busy) {
      stats_.busy_us += passed;
    } else {
      stats_.gaps_us.add(passed);
    }
  }

  if (starts) {
    stats_.overlapped += busy ? 1 : 0;
    start_times_.emplace(event.stamp.sequence, now);
  } else if (event.kind != CallEvent::Kind::read) {
    const auto call = start_times_.extract(event.call);
    if (!call) {
      ++stats_.unmatched;
    } else if (event.kind == CallEvent::Kind::abandon) {
      ++stats_.abandoned;
    } else {
      stats_.durations_us.add(elapsed(call.mapped(), now));
      stats_.bytes_fetched += event.bytes;
    }
  }
  stats_.in_flight = start_times_.size();
}

}  // namespace shoal
