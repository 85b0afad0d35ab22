#include "actors/iterator_metrics.hpp"

#include <tuple>

#include "messages/metrics.codec.h"

namespace shoal {
namespace {

// A read is sent after every event that was stamped before it, so it is answered at once.
MetricsActor::behavior_type metrics_actor(
    const std::shared_ptr<std::vector<IteratorMetrics>>& meters,
    const std::shared_ptr<Timeline>& timeline) {
  return {[meters, timeline](const Envelope<wire::CallEvents>& batch) {
            const auto events = batch.message.read(
                [](auto in) { return read_as<std::vector<CallEvent>>(in.getEvents()); });
            for (const CallEvent& event : events) meters->at(event.meter).record(event);
            timeline->record(events);
          },
          [meters](const Envelope<wire::ReadMeters>& request) {
            const auto stamps = request.message.read(
                [](auto in) { return read_as<std::vector<Stamp>>(in.getStamps()); });
            return guarded([&] {
              return Envelope<wire::Readings>{
                  Message<wire::Readings>::build([&](wire::Readings::Builder out) {
                    auto all = out.initMeters(list_size(stamps));
                    for (unsigned i = 0; i < all.size(); ++i)
                      write_fields(
                          meters->at(i).record({CallEvent::Kind::read, stamps[i]}).at(0).stats,
                          all[i]);
                  })};
            });
          }};
}

}  // namespace

CallMeter::CallMeter(caf::actor_system& system, std::size_t count, Clock clock,
                     std::size_t spans_max)
    : timeline_(std::make_shared<Timeline>(spans_max)),
      actor_(spawn(system, metrics_actor, std::make_shared<std::vector<IteratorMetrics>>(count),
                   timeline_)),
      meters_(std::make_shared<Meters>(
          count, std::move(clock), [actor = actor_](const std::vector<CallEvent>& events) {
            tell(actor, Envelope<wire::CallEvents>{Message<wire::CallEvents>::build([&](auto out) {
                   write_fields(events, out.initEvents(list_size(events)));
                 })});
          })) {}

std::vector<IteratorStats> CallMeter::read() const {
  const std::scoped_lock lock(reading_);
  const std::vector<Stamp> stamps = meters_->stamp_reads();
  const Envelope<wire::ReadMeters> request{Message<wire::ReadMeters>::build(
      [&](auto out) { write_fields(stamps, out.initStamps(list_size(stamps))); })};
  return ask<Envelope<wire::Readings>>(actor_, request).get().message.read([](auto in) {
    return read_as<std::vector<IteratorStats>>(in.getMeters());
  });
}

Timeline::Reading CallMeter::timeline() const {
  std::ignore = read();  // Its answer comes after the actor has recorded every earlier event.
  return timeline_->read();
}

}  // namespace shoal
