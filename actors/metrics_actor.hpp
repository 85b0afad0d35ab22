#pragma once

#include "actors/interfaces.hpp"
#include "runtime/metrics/iterator_metrics.hpp"

namespace shoal {

[[nodiscard]] MetricsActor spawn_metrics(caf::actor_system& system);

[[nodiscard]] Envelope<wire::CallEvent> encode_event(const CallEvent& event);
[[nodiscard]] Envelope<wire::StatsRequest> encode_stats_request(Stamp stamp);
[[nodiscard]] IteratorStats decode_stats(const Envelope<wire::Stats>& stats);

}  // namespace shoal
