#pragma once

#include "messages/metrics.capnp.h"
#include "runtime/metrics/iterator_metrics.hpp"

namespace shoal {

void write_stamp(Stamp stamp, wire::Stamp::Builder out);
[[nodiscard]] Stamp read_stamp(wire::Stamp::Reader in);

void write_event(const CallEvent& event, wire::CallEvent::Builder out);
[[nodiscard]] CallEvent read_event(wire::CallEvent::Reader in);

void write_stats(const IteratorStats& stats, wire::Stats::Builder out);
[[nodiscard]] IteratorStats read_stats(wire::Stats::Reader in);

}  // namespace shoal
