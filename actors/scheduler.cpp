#include "actors/scheduler.hpp"

#include "runtime/jobs/job_codec.hpp"
#include "runtime/jobs/lease_service.hpp"

namespace shoal {
namespace {

SchedulerActor::behavior_type scheduler_actor(SchedulerActor::pointer self,
                                              const std::shared_ptr<LeaseManager>& manager) {
  return {[self, manager](const Envelope<wire::AcquireLease>& request) {
            auto promise = self->make_response_promise<Envelope<wire::Grant>>();
            const Seconds lifetime(request.message.read([](auto in) { return in.getSeconds(); }));
            const auto answer = [promise](const Scheduler::Decision& decision) mutable {
              if (decision.refusal) return void(promise.deliver(to_caf_error(*decision.refusal)));
              promise.deliver(envelope<wire::Grant>(decision.lease));
            };
            manager->acquire(read_as<Lease>(request.message),
                             lifetime.count() > 0 ? std::optional(lifetime) : std::nullopt, answer);
            return promise;
          },
          [manager](const Envelope<wire::SurveyRequest>& /*request*/) {
            return envelope<wire::Survey>(manager->survey());
          },
          [manager](const Envelope<wire::ChangeLease>& change) {
            change.message.read([&](auto in) {
              in.isPin() ? manager->pin(in.getId(), in.getPin()) : manager->release(in.getId());
            });
          },
          [manager](const Envelope<wire::Survey::Device>& device) {
            manager->update(read_as<DeviceState>(device.message));
          },
          [manager](const Envelope<wire::PeerSurvey>& peer) {
            manager->update(read_as<PeerSurvey>(peer.message));
          },
          [manager](const Envelope<wire::TimePassed>& tick) {
            manager->pass_time(Seconds(tick.message.read([](auto in) { return in.getSeconds(); })));
          },
          [manager](const JobCall& call) {
            call.payload.respond(call.message.read(
                [&](auto in) { return renew_or_release(in.getJob().getLease(), *manager); }));
          }};
}

}  // namespace

SchedulerActor spawn_scheduler(caf::actor_system& system, std::shared_ptr<LeaseManager> manager) {
  return spawn<caf::detached>(system, scheduler_actor, std::move(manager));
}

}  // namespace shoal
