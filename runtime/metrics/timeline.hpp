#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/metrics/iterator_metrics.hpp"

namespace shoal {

/// One call that has ended.
struct Span {
  std::uint64_t start_us = 0;
  std::uint64_t duration_us = 0;
  std::uint64_t bytes = 0;
  std::uint32_t meter = 0;
  bool is_abandoned = false;

  bool operator==(const Span&) const = default;
};

/// Remembers when the latest calls of some meters began and ended. Thread-safe.
class Timeline {
 public:
  struct Reading {
    std::vector<Span> spans;    ///< In the order that they ended.
    std::uint64_t dropped = 0;  ///< Earlier ones, which made room for them.
  };

  explicit Timeline(std::size_t spans_max) : spans_max_(spans_max) {}

  /// A call's start must be recorded before its end.
  void record(const std::vector<CallEvent>& events);

  [[nodiscard]] Reading read() const;

 private:
  const std::size_t spans_max_;
  mutable std::mutex mutex_;
  /// Of the calls in flight, by meter and sequence.
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint64_t> start_times_;
  std::deque<Span> spans_;
  std::uint64_t dropped_ = 0;
};

}  // namespace shoal
