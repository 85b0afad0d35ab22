#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "runtime/core/time.hpp"

namespace shoal {

/// How fast a cluster answers the steps of reads, and which of its servers are lagging. A race may
/// lose a sample. Thread-safe.
class ReplyTimes {
 public:
  explicit ReplyTimes(std::size_t servers) : is_lagging_(servers) {}

  /// How long a request may take before another replica is asked too. It follows the usual time, so
  /// that a cluster that is slow all over does not get twice the requests.
  [[nodiscard]] Seconds hedge_after() const {
    return std::max(Seconds(0.15), Seconds(8 * usual_seconds_));
  }

  /// It stays so until one of its requests ends.
  void mark_lagging(std::uint32_t rank) { is_lagging_[rank] = true; }
  [[nodiscard]] bool is_lagging(std::uint32_t rank) const { return is_lagging_[rank]; }

  void note_end(std::uint32_t rank, Seconds took, bool was_answered) {
    is_lagging_[rank] = false;
    // One long pause must not hide the next.
    const double seconds = std::min(took, hedge_after()).count();
    if (was_answered) usual_seconds_ = usual_seconds_ + (seconds - usual_seconds_) / 32;
  }

 private:
  std::vector<std::atomic<bool>> is_lagging_;
  std::atomic<double> usual_seconds_ = 0;
};

}  // namespace shoal
