#pragma once

#include <atomic>
#include <chrono>

namespace shoal {

/// Lets something happen at most once a second. Thread-safe.
class Throttle {
 public:
  [[nodiscard]] bool take() {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = due_;
    return now >= due && due_.compare_exchange_strong(due, now + std::chrono::seconds(1));
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<Clock::time_point> due_{};
};

}  // namespace shoal
