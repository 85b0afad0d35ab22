#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/core/time.hpp"

namespace shoal {

/// How often a waiting thread looks for Ctrl-C or a cancellation.
inline constexpr Seconds wait_slice{0.02};

/// Tells a thread that waits when there has been no progress for too long. A long gap between its
/// looks counts as a short one, so that a process that was suspended does not time out.
class StallTimer {
 public:
  explicit StallTimer(Seconds limit) : limit_(limit) {}

  /// Any change in `progress` starts the time again, as reset() does.
  [[nodiscard]] bool has_expired(std::uint64_t progress = 0) {
    const auto now = SteadyClock::now();
    const Seconds gap_max = std::clamp(limit_ / 4, wait_slice, 10 * wait_slice);
    return has_expired_after(std::min<Seconds>(now - std::exchange(last_look_, now), gap_max),
                             progress);
  }

  /// For a caller that knows how long it has waited since it last asked.
  [[nodiscard]] bool has_expired_after(Seconds waited, std::uint64_t progress) {
    if (std::exchange(progress_, progress) != progress) {
      reset();
      return false;
    }
    stalled_ += round<SteadyClock::duration>(waited);
    return stalled_ >= limit_;
  }

  void reset() {
    last_look_ = SteadyClock::now();
    stalled_ = {};
  }

 private:
  Seconds limit_;
  SteadyClock::duration stalled_{0};
  SteadyClock::time_point last_look_ = SteadyClock::now();
  std::uint64_t progress_ = 0;
};

}  // namespace shoal
