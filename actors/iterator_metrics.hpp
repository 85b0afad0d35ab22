#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "actors/interfaces.hpp"
#include "runtime/metrics/meters.hpp"
#include "runtime/metrics/timeline.hpp"

namespace shoal {

/// An iterator-metrics actor, and the Meters that report to it. Thread-safe.
class CallMeter {
 public:
  /// Its timeline keeps the latest `spans_max` calls.
  CallMeter(caf::actor_system& system, std::size_t count, Clock clock = steady_microseconds,
            std::size_t spans_max = 0);
  CallMeter(const CallMeter&) = delete;
  CallMeter& operator=(const CallMeter&) = delete;
  ~CallMeter() { meters_->close(); }

  /// They may outlive this.
  [[nodiscard]] const std::shared_ptr<Meters>& meters() const { return meters_; }

  /// Each meter's stats as of now, calls in flight included.
  [[nodiscard]] std::vector<IteratorStats> read() const;

  /// The calls that have ended by now.
  [[nodiscard]] Timeline::Reading timeline() const;

 private:
  std::shared_ptr<Timeline> timeline_;
  MetricsActor actor_;
  std::shared_ptr<Meters> meters_;
  mutable std::mutex reading_;
};

}  // namespace shoal
