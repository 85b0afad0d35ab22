#include "actors/scheduler.hpp"

#include "runtime/resources/survey_codec.hpp"

namespace shoal {
namespace {

using Action = wire::LeaseRequest::Action;

SchedulerActor::behavior_type scheduler_actor(const std::shared_ptr<LeaseManager>& manager) {
  return {[manager](LeaseCall& call) {
            const auto [action, id] =
                call.message.read([](auto in) { return std::pair(in.getAction(), in.getId()); });
            LeasePayload payload = std::move(call.payload);
            if (action == Action::ACQUIRE)
              manager->acquire(std::move(payload.lease), payload.lifetime,
                               std::move(payload.answer));
            else if (payload.pins)
              manager->pin(id, *payload.pins);
            else if (action == Action::RENEW)
              manager->renew(id, payload.answer);
            else
              manager->release(id);
          },
          [manager](const DeviceNews& news) {
            manager->update(news.message.read(read_survey).devices.at(0));
          },
          [manager](const SurveyCall& call) { call.payload->set_value(manager->survey()); },
          [manager](const TimePassed& tick) { manager->pass_time(tick.payload); }};
}

}  // namespace

SchedulerActor spawn_scheduler(caf::actor_system& system, std::shared_ptr<LeaseManager> manager) {
  return spawn<caf::detached>(system, scheduler_actor, std::move(manager));
}

}  // namespace shoal
