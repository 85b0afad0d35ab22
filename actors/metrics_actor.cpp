#include "actors/metrics_actor.hpp"

namespace shoal {
namespace {

void write_stamp(Stamp stamp, wire::Stamp::Builder out) {
  out.setSequence(stamp.sequence);
  out.setTimeUs(stamp.time_us);
}

Stamp read_stamp(wire::Stamp::Reader in) { return {in.getSequence(), in.getTimeUs()}; }

void write_histogram(const Histogram& histogram, wire::Histogram::Builder out) {
  out.setCounts({histogram.counts.data(), histogram.counts.size()});
  out.setSum(histogram.sum);
  out.setSumOfSquares(histogram.sum_of_squares);
  out.setMin(histogram.min);
  out.setMax(histogram.max);
}

Histogram read_histogram(wire::Histogram::Reader in) {
  Histogram histogram{{}, in.getSum(), in.getSumOfSquares(), in.getMin(), in.getMax()};
  for (unsigned i = 0; i < in.getCounts().size(); ++i) histogram.counts.at(i) = in.getCounts()[i];
  return histogram;
}

Envelope<wire::Stats> encode_stats(const IteratorStats& stats) {
  return {Message<wire::Stats>::build([&](wire::Stats::Builder out) {
    write_histogram(stats.durations_us, out.initDurationsUs());
    write_histogram(stats.gaps_us, out.initGapsUs());
    out.setBusyUs(stats.busy_us);
    out.setLifetimeUs(stats.lifetime_us);
    out.setBytesFetched(stats.bytes_fetched);
    out.setInFlight(stats.in_flight);
    out.setOverlapped(stats.overlapped);
    out.setAbandoned(stats.abandoned);
    out.setUnmatched(stats.unmatched);
  })};
}

struct MetricsState {
  static inline const char* name = "shoal.iterator-metrics";
  IteratorMetrics metrics;
  std::map<std::uint64_t, caf::typed_response_promise<Envelope<wire::Stats>>> readers;

  void record(const CallEvent& event) {
    for (const auto& reading : metrics.record(event)) {
      readers.extract(reading.sequence).mapped().deliver(encode_stats(reading.stats));
    }
  }
};

MetricsActor::behavior_type metrics_actor(MetricsActor::stateful_pointer<MetricsState> self) {
  return {[self](const Envelope<wire::CallEvent>& event) {
            self->state.record(event.message.read([](wire::CallEvent::Reader in) {
              return CallEvent{static_cast<CallEvent::Kind>(in.getKind()),
                               read_stamp(in.getStamp()), in.getCall(), in.getBytes()};
            }));
          },
          [self](const Envelope<wire::StatsRequest>& request) {
            const Stamp stamp =
                request.message.read([](auto in) { return read_stamp(in.getStamp()); });
            auto promise = self->make_response_promise<Envelope<wire::Stats>>();
            self->state.readers.emplace(stamp.sequence, promise);
            self->state.record({CallEvent::Kind::read, stamp});
            return promise;
          }};
}

}  // namespace

MetricsActor spawn_metrics(caf::actor_system& system) { return spawn(system, metrics_actor); }

Envelope<wire::CallEvent> encode_event(const CallEvent& event) {
  return {Message<wire::CallEvent>::build([&](wire::CallEvent::Builder out) {
    write_stamp(event.stamp, out.initStamp());
    out.setKind(static_cast<wire::CallEvent::Kind>(event.kind));
    out.setCall(event.call);
    out.setBytes(event.bytes);
  })};
}

Envelope<wire::StatsRequest> encode_stats_request(Stamp stamp) {
  return {
      Message<wire::StatsRequest>::build([&](auto out) { write_stamp(stamp, out.initStamp()); })};
}

IteratorStats decode_stats(const Envelope<wire::Stats>& stats) {
  return stats.message.read([](wire::Stats::Reader in) {
    return IteratorStats{.durations_us = read_histogram(in.getDurationsUs()),
                         .gaps_us = read_histogram(in.getGapsUs()),
                         .busy_us = in.getBusyUs(),
                         .lifetime_us = in.getLifetimeUs(),
                         .bytes_fetched = in.getBytesFetched(),
                         .in_flight = in.getInFlight(),
                         .overlapped = in.getOverlapped(),
                         .abandoned = in.getAbandoned(),
                         .unmatched = in.getUnmatched()};
  });
}

}  // namespace shoal
