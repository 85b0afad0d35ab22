#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/metrics/histogram.hpp"
#include "runtime/metrics/stamp.hpp"

namespace shoal {

/// 0 if the whole is.
[[nodiscard]] inline double ratio(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// What one iterator's calls have done up to some moment. Calls may overlap.
struct IteratorStats {
  Histogram durations_us;  ///< One sample for each call that delivered an element.
  Histogram gaps_us;  ///< The idle time before each call that overlapped none; 0 for the first.
  std::uint64_t busy_us = 0;      ///< The union of the calls, those in flight included.
  std::uint64_t lifetime_us = 0;  ///< Busy time plus the gaps.
  std::uint64_t bytes_fetched = 0;
  std::uint64_t in_flight = 0;
  std::uint64_t overlapped = 0;  ///< Calls that began while another was in flight.
  std::uint64_t abandoned = 0;   ///< Calls that ended with no element. They count as busy.
  std::uint64_t unmatched = 0;   ///< Ends of calls that were not in flight. They change nothing.

  [[nodiscard]] std::uint64_t calls() const { return durations_us.count(); }

  /// A short report for people.
  [[nodiscard]] std::string report() const;

  bool operator==(const IteratorStats&) const = default;
};

struct CallEvent {
  enum class Kind : std::uint8_t { start, stop, abandon, read };

  Kind kind = Kind::start;
  Stamp stamp;
  std::uint64_t call = 0;  ///< For a stop or an abandon: the sequence of its start.
  std::uint64_t bytes = 0;
  std::uint32_t meter = 0;
};

/// Turns stamped events into IteratorStats, after tf.data's IteratorMetricsCollector. Events may
/// arrive in any order: each waits for those stamped before it, so memory follows the disorder
/// and not the number of calls. Every stamp must arrive exactly once.
class IteratorMetrics {
 public:
  struct Reading {
    std::uint64_t sequence;
    IteratorStats stats;
  };

  /// Returns the stats for each `read` event that this arrival lets through.
  std::vector<Reading> record(const CallEvent& event);

 private:
  void apply(const CallEvent& event);

  std::map<std::uint64_t, CallEvent> early_;
  std::uint64_t next_sequence_ = 0;
  std::map<std::uint64_t, std::uint64_t> start_times_;  // Of the calls in flight.
  std::optional<std::uint64_t> counted_until_;          // Empty before the first call.
  IteratorStats stats_;
};

}  // namespace shoal
