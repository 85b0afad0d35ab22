#pragma once

#include "actors/metrics_actor.hpp"

namespace shoal {

/// The callers' side of an iterator-metrics actor: it stamps their events and sends them on.
/// Thread-safe.
class CallMeter {
 public:
  /// One call in flight. It ends when dropped, and counts as abandoned unless it delivered.
  class Call {
   public:
    explicit Call(CallMeter& meter) : meter_(meter), id_(meter.send(CallEvent::Kind::start)) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { meter_.send(end_, id_, bytes_); }

    /// The call delivers an element of this size.
    void deliver(std::uint64_t bytes) {
      end_ = CallEvent::Kind::stop;
      bytes_ = bytes;
    }

   private:
    CallMeter& meter_;
    std::uint64_t id_;
    CallEvent::Kind end_ = CallEvent::Kind::abandon;
    std::uint64_t bytes_ = 0;
  };

  /// Unless `collects`, calls leave no trace and the stats stay zero.
  CallMeter(caf::actor_system& system, Clock clock, bool collects)
      : actor_(spawn_metrics(system)), stamper_(std::move(clock)), collects_(collects) {}

  /// The stats as of now, calls in flight included.
  [[nodiscard]] std::future<Envelope<wire::Stats>> read() {
    return ask<Envelope<wire::Stats>>(actor_, encode_stats_request(stamper_.stamp()));
  }

 private:
  std::uint64_t send(CallEvent::Kind kind, std::uint64_t call = 0, std::uint64_t bytes = 0) {
    if (!collects_) return 0;
    const Stamp stamp = stamper_.stamp();
    tell(actor_, encode_event({kind, stamp, call, bytes}));
    return stamp.sequence;
  }

  MetricsActor actor_;
  Stamper stamper_;
  bool collects_;
};

}  // namespace shoal
