#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "runtime/metrics/iterator_metrics.hpp"

namespace shoal {

/// The callers' side of some IteratorMetrics. It stamps their events, and hands them on in batches,
/// so that an event costs little more than reading the clock. That is read under the lock that
/// gives out the sequence, so a later sequence never has an earlier time. Thread-safe.
class Meters {
 public:
  using Deliver = std::function<void(std::vector<CallEvent>)>;

  /// One call in flight, which ends when dropped. With no meters it does nothing.
  class Call {
   public:
    Call(std::shared_ptr<Meters> meters, std::size_t meter)
        : meters_(std::move(meters)),
          event_{CallEvent::Kind::start, {}, 0, 0, static_cast<std::uint32_t>(meter)} {
      if (meters_) event_.call = meters_->record(event_);
      event_.kind = CallEvent::Kind::abandon;
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      if (meters_) meters_->record(event_);
    }

    /// It has succeeded. Otherwise it counts as abandoned.
    void deliver(std::uint64_t bytes = 0) {
      event_.kind = CallEvent::Kind::stop;
      event_.bytes = bytes;
    }

   private:
    std::shared_ptr<Meters> meters_;
    CallEvent event_;
  };

  Meters(std::size_t count, Clock clock, Deliver deliver)
      : clock_(std::move(clock)), deliver_(std::move(deliver)), sequences_(count) {}

  /// Hands on all events so far, and returns a stamp for a read of each meter.
  [[nodiscard]] std::vector<Stamp> stamp_reads();

  /// Drops `deliver`. Calls may go on, and leave no trace.
  void close();

 private:
  std::uint64_t record(CallEvent event);

  std::mutex mutex_;
  Clock clock_;
  Deliver deliver_;
  std::vector<std::uint64_t> sequences_;
  std::vector<CallEvent> events_;
};

/// Runs `work` as one call, which succeeds unless it throws.
void measure(const std::shared_ptr<Meters>& meters, std::size_t meter, const auto& work) {
  Meters::Call call(meters, meter);
  work();
  call.deliver();
}

/// A loader's meters.
namespace stage {
enum : std::uint8_t {
  wait,
  sample,
  features,
  network,
  hand_over,
  disk,
  // These three only add up their "bytes": rows of features on disk, and bytes of lists.
  cached_rows,
  missed_rows,
  paged_lists,
  first_server,
};
}

/// A server's meters.
namespace duty {
enum : std::uint8_t { requests, reads, writes, workers, mergers, devices };
inline constexpr std::array<std::string_view, 6> names{"requests", "reads",   "writes",
                                                       "workers",  "mergers", "devices"};
}  // namespace duty

}  // namespace shoal
