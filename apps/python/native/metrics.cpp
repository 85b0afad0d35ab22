#include <cstdint>
#include <string>

#include "apps/python/native/bindings.hpp"
#include "runtime/metrics/meters.hpp"
#include "runtime/metrics/timeline.hpp"

namespace shoal::python {
namespace {

/// Measures any iterator, with no actor: Python's own lock puts the events in order.
class Stopwatch {
 public:
  std::uint64_t start() { return record(CallEvent::Kind::start); }
  void stop(std::uint64_t call, std::uint64_t bytes) { record(CallEvent::Kind::stop, call, bytes); }
  void abandon(std::uint64_t call) { record(CallEvent::Kind::abandon, call); }
  IteratorStats read() {
    return metrics_.record({CallEvent::Kind::read, {next_++, steady_microseconds()}}).at(0).stats;
  }

 private:
  std::uint64_t record(CallEvent::Kind kind, std::uint64_t call = 0, std::uint64_t bytes = 0) {
    metrics_.record({kind, {next_, steady_microseconds()}, call, bytes});
    return next_++;
  }

  IteratorMetrics metrics_;
  std::uint64_t next_ = 0;
};

/// Empty for a meter that only counts, and so has no place on a timeline.
std::string stage_name(std::uint32_t meter) {
  switch (meter) {
    case stage::wait: return "wait";
    case stage::sample: return "sample";
    case stage::features: return "features";
    case stage::network: return "network";
    case stage::hand_over: return "hand-over";
    case stage::disk: return "disk";
    default:
      return meter < stage::first_server ? ""
                                         : "server " + std::to_string(meter - stage::first_server);
  }
}

nb::list spans_of(const Timeline::Reading& timeline) {
  nb::list spans;
  for (const Span& span : timeline.spans) {
    if (const std::string name = stage_name(span.meter); !name.empty())
      spans.append(
          nb::make_tuple(name, span.start_us, span.duration_us, span.bytes, span.is_abandoned));
  }
  return spans;
}

}  // namespace

void bind_metrics(nb::module_& module) {
  nb::class_<Timeline::Reading>(module, "Timeline")
      .def("spans", spans_of)
      .def_ro("dropped", &Timeline::Reading::dropped);
  nb::class_<IteratorStats>(module, "Stats")
      .def_prop_ro("calls", &IteratorStats::calls)
      .def_ro("busy_us", &IteratorStats::busy_us)
      .def_ro("lifetime_us", &IteratorStats::lifetime_us)
      .def_ro("bytes_fetched", &IteratorStats::bytes_fetched)
      .def_ro("in_flight", &IteratorStats::in_flight)
      .def_ro("abandoned", &IteratorStats::abandoned)
      .def("percentile_us", [](const IteratorStats& stats,
                               double share) { return stats.durations_us.quantile(share); })
      .def("report", &IteratorStats::report);
  nb::class_<LoaderReport>(module, "Report")
      .def_ro("waits", &LoaderReport::waits)
      .def_ro("stages", &LoaderReport::stages)
      .def_ro("servers", &LoaderReport::servers)
      .def_ro("waiting_share", &LoaderReport::waiting_share)
      .def_ro("disk_bytes", &LoaderReport::disk_bytes)
      .def_ro("cache_hits", &LoaderReport::cache_hits)
      .def_ro("cache_misses", &LoaderReport::cache_misses)
      .def_ro("limit", &LoaderReport::limit)
      .def_ro("slow_server", &LoaderReport::slow_server)
      .def_ro("advice", &LoaderReport::advice)
      .def_ro("text", &LoaderReport::text);
  nb::class_<Stopwatch>(module, "Stopwatch")
      .def(nb::init<>())
      .def("start", &Stopwatch::start)
      .def("stop", &Stopwatch::stop)
      .def("abandon", &Stopwatch::abandon)
      .def("read", &Stopwatch::read);
}

}  // namespace shoal::python
