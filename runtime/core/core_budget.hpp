#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace shoal {

/// Caps how many threads do heavy work at once. They take their turns in order of arrival, so
/// that neither reads nor writes starve. Hold a core with std::scoped_lock.
class CoreBudget {
 public:
  explicit CoreBudget(std::size_t cores) : admitted_(cores) {}

  void lock() {
    std::unique_lock guard(mutex_);
    const std::uint64_t ticket = next_ticket_++;
    turn_.wait(guard, [&] { return ticket < admitted_; });
  }

  void unlock() {
    const std::scoped_lock guard(mutex_);
    ++admitted_;
    turn_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable turn_;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t admitted_;
};

}  // namespace shoal
