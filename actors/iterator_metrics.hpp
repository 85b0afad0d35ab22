#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "actors/interfaces.hpp"
#include "runtime/metrics/meters.hpp"

namespace shoal {

/// An iterator-metrics actor, and the Meters that report to it. Thread-safe.
class CallMeter {
 public:
  CallMeter(caf::actor_system& system, std::size_t count, Clock clock = steady_microseconds);
  CallMeter(const CallMeter&) = delete;
  CallMeter& operator=(const CallMeter&) = delete;
  ~CallMeter() { meters_->close(); }

  /// They may outlive this.
  [[nodiscard]] const std::shared_ptr<Meters>& meters() const { return meters_; }

  /// Each meter's stats as of now, calls in flight included.
  [[nodiscard]] std::vector<IteratorStats> read() const;

 private:
  MetricsActor actor_;
  std::shared_ptr<Meters> meters_;
  mutable std::mutex reading_;
};

}  // namespace shoal
