#include "runtime/metrics/metrics_codec.hpp"

namespace shoal {
namespace {

void write_histogram(const Histogram& histogram, wire::Histogram::Builder out) {
  out.setCounts({histogram.counts.data(), histogram.counts.size()});
  out.setSum(histogram.sum);
  out.setSumOfSquares(histogram.sum_of_squares);
  out.setMin(histogram.min);
  out.setMax(histogram.max);
}

Histogram read_histogram(wire::Histogram::Reader in) {
  Histogram histogram{{}, in.getSum(), in.getSumOfSquares(), in.getMin(), in.getMax()};
  const auto counts = in.getCounts();
  for (unsigned i = 0; i < counts.size(); ++i) histogram.counts.at(i) = counts[i];
  return histogram;
}

}  // namespace

void write_stamp(Stamp stamp, wire::Stamp::Builder out) {
  out.setSequence(stamp.sequence);
  out.setTimeUs(stamp.time_us);
}

Stamp read_stamp(wire::Stamp::Reader in) { return {in.getSequence(), in.getTimeUs()}; }

void write_event(const CallEvent& event, wire::CallEvent::Builder out) {
  write_stamp(event.stamp, out.initStamp());
  out.setKind(static_cast<wire::CallEvent::Kind>(event.kind));
  out.setCall(event.call);
  out.setBytes(event.bytes);
  out.setMeter(event.meter);
}

CallEvent read_event(wire::CallEvent::Reader in) {
  return {static_cast<CallEvent::Kind>(in.getKind()), read_stamp(in.getStamp()), in.getCall(),
          in.getBytes(), in.getMeter()};
}

void write_stats(const IteratorStats& stats, wire::Stats::Builder out) {
  write_histogram(stats.durations_us, out.initDurationsUs());
  write_histogram(stats.gaps_us, out.initGapsUs());
  out.setBusyUs(stats.busy_us);
  out.setLifetimeUs(stats.lifetime_us);
  out.setBytesFetched(stats.bytes_fetched);
  out.setInFlight(stats.in_flight);
  out.setOverlapped(stats.overlapped);
  out.setAbandoned(stats.abandoned);
  out.setUnmatched(stats.unmatched);
}

IteratorStats read_stats(wire::Stats::Reader in) {
  return {.durations_us = read_histogram(in.getDurationsUs()),
          .gaps_us = read_histogram(in.getGapsUs()),
          .busy_us = in.getBusyUs(),
          .lifetime_us = in.getLifetimeUs(),
          .bytes_fetched = in.getBytesFetched(),
          .in_flight = in.getInFlight(),
          .overlapped = in.getOverlapped(),
          .abandoned = in.getAbandoned(),
          .unmatched = in.getUnmatched()};
}

}  // namespace shoal
