#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace shoal {

/// Shows a long write's progress on standard error, if that is a terminal. A write that is over
/// within half a second shows nothing. Thread-safe.
class ProgressBar {
 public:
  ~ProgressBar() { clear(); }

  /// `total` is 0 when unknown.
  void update(std::string_view stage, std::uint64_t done, std::uint64_t total);

  /// Erases the bar. The next update begins a new write.
  void clear();

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_;
  bool started_ = false;
  bool drawn_ = false;
};

}  // namespace shoal
