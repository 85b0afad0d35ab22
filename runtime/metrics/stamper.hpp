#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>

namespace shoal {

/// Microseconds since any fixed moment. It never goes back.
using Clock = std::function<std::uint64_t()>;

[[nodiscard]] inline std::uint64_t steady_microseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(duration_cast<std::chrono::microseconds>(now).count());
}

struct Stamp {
  std::uint64_t sequence = 0;
  std::uint64_t time_us = 0;
};

/// Stamps one iterator's events. The clock is read under the lock that hands out the sequence, so
/// a later sequence never has an earlier time. Thread-safe.
class Stamper {
 public:
  explicit Stamper(Clock clock) : clock_(std::move(clock)) {}

  [[nodiscard]] Stamp stamp() {
    const std::scoped_lock lock(mutex_);
    return {next_sequence_++, clock_()};
  }

 private:
  std::mutex mutex_;
  Clock clock_;
  std::uint64_t next_sequence_ = 0;
};

}  // namespace shoal
