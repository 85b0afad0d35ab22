#include "actors/replica_actor.hpp"

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "actors/shard_group.hpp"
#include "runtime/replication/coordinator.hpp"

namespace shoal {
namespace {

struct ReplicaState {
  MemberSetup setup;
  std::optional<Member> member = {};

  void open(ReplicaActor::pointer self) {
    const Holdings& holdings = *setup.holdings;
    setup.shards = std::make_shared<ShardGroup>(
        self->system(), holdings.link->layout().held_by(holdings.rank), setup.cores);
    setup.on_work_ended = teller<wire::WorkEnded>(ReplicaActor(self));
    setup.on_poll_ended = [address = self->address()](std::uint32_t peer, Outcome outcome) {
      if (const auto alive = caf::actor_cast<ReplicaActor>(address)) {
        tell(alive, PollEnded{outcome.reply.message, {peer, outcome}});
      }
    };
    member.emplace(std::exchange(setup, {}));
  }

  Member& open_member() {
    if (!member) fail(Errc::closed, "The server has stopped.");
    return *member;
  }
};

ReplicaActor::behavior_type replica_actor(ReplicaActor::pointer self,
                                          const std::shared_ptr<ReplicaState>& state) {
  return {[=](const Envelope<wire::OpenRequest>&) {
            return guarded([&] {
              state->open(self);
              return answer(0);
            });
          },
          [=](const Tick&) {
            if (state->member) state->member->tick();
          },
          [=](const Call& call) {
            if (state->member)
              state->member->handle({call.message, call.cargo.columns}, call.cargo.respond);
          },
          [=](const PollEnded& ended) {
            if (state->member) state->member->on_poll_ended(ended.cargo.first, ended.cargo.second);
          },
          [=](const Envelope<wire::WorkEnded>&) {
            if (state->member) state->member->on_work_ended();
          },
          [=](const Envelope<wire::AdmitRequest>& request) {
            return guarded([&] {
              const auto admission = request.message.read([&](wire::AdmitRequest::Reader in) {
                return state->open_member().admit(in.getId(), in.getAfter(), in.getAttempt());
              });
              return answer(admission.version, admission.is_logged);
            });
          },
          [=](const Proposal& proposal) {
            return guarded([&] {
              state->open_member().propose(proposal.cargo);
              return answer(proposal.cargo.version);
            });
          },
          [=](const Envelope<wire::AbandonRequest>&) {
            if (state->member) state->member->abandon();
          },
          [=](const Envelope<wire::CloseRequest>&) {
            state->member.reset();
            return answer(0);
          }};
}

ReplicaPort port_to(const ReplicaActor& replica) {
  const auto admit = [replica](std::uint64_t id, std::uint64_t after, std::uint64_t attempt) {
    const Envelope<wire::AdmitRequest> request{Message<wire::AdmitRequest>::build([&](auto out) {
      out.setId(id);
      out.setAfter(after);
      out.setAttempt(attempt);
    })};
    const auto admission = ask<Answer<bool>>(replica, request).get();
    return Replica::Admission{version_of(admission), admission.cargo};
  };
  return {admit,
          [replica](const Entry& entry) {
            ask<Answer<>>(replica, Proposal{answer(entry.version).message, entry}).get();
          },
          teller<wire::AbandonRequest>(replica)};
}

CoordinatorActor::behavior_type coordinator_actor(const ReplicaActor& replica) {
  return {[port = port_to(replica)](const Call& call) {
    call.cargo.reply_with([&] {
      return version_reply(
          coordinate_write({call.message, call.cargo.columns}, *call.cargo.holdings, port));
    });
  }};
}

}  // namespace

ReplicaActor spawn_replica(caf::actor_system& system, MemberSetup setup) {
  return spawn<caf::detached>(system, replica_actor,
                              std::make_shared<ReplicaState>(std::move(setup)));
}

CoordinatorActor spawn_coordinator(caf::actor_system& system, const ReplicaActor& replica) {
  return spawn<caf::detached>(system, coordinator_actor, replica);
}

}  // namespace shoal
