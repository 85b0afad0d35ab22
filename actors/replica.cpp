#include "actors/replica.hpp"

#include <memory>
#include <optional>
#include <utility>

#include "actors/shard_group.hpp"
#include "runtime/server/sequencer.hpp"

namespace shoal {
namespace {

struct ReplicaState {
  DriverSetup setup;
  std::shared_ptr<ServerContext> server = setup.server;
  std::optional<ReplicaDriver> driver = {};
  std::optional<Sequencer> sequencer = {};
  std::function<void()> look_again = {};

  void open(ReplicaActor::pointer self) {
    setup.on_work_ended = teller<wire::WorkEnded>(ReplicaActor(self));
    setup.on_poll_ended = [address = self->address()](ServerId peer, Outcome outcome) {
      if (const auto alive = caf::actor_cast<ReplicaActor>(address)) {
        tell(alive, PollEnded{outcome.reply.message, {peer, outcome}});
      }
    };
    look_again = setup.on_work_ended;
    ReplicaDriver& opened = driver.emplace(std::exchange(setup, {}));
    sequencer.emplace(opened, *server, look_again);
    if (server->is_embedded) opened.start_alone();
  }

  void close() {
    sequencer.reset();
    driver.reset();
  }

  /// Any event may let a write go on.
  void on_event(const auto& handle) {
    if (!driver || !sequencer) return;
    handle(*driver, *sequencer);
    sequencer->advance();
  }

  void take(Call call) {
    CallContext& context = call.payload;
    Request request{std::move(call.message), std::move(context.columns)};
    const bool is_write = request.message.read([](auto in) { return in.isWrite(); });
    if (!context.control)
      context.control = std::make_shared<Control>(is_write ? server->relayed : server->work);
    if (!is_write) {
      return on_event([&](ReplicaDriver& own, Sequencer&) {
        own.handle(request, context.respond, context.control, context.tagged);
      });
    }
    if (!sequencer) return;
    sequencer->submit({request, std::move(context.write), context.control, context.respond});
    look_again();  // After the writes that have arrived too, so that they share a sync.
  }
};

ReplicaActor::behavior_type replica_actor(ReplicaActor::pointer self,
                                          const std::shared_ptr<ReplicaState>& state) {
  return {[=](const Envelope<wire::OpenRequest>&) {
            return guarded([&] {
              try {
                state->open(self);
              } catch (...) {
                state->close();
                throw;
              }
              return answer(state->server->versions.applied());
            });
          },
          [=](const Tick&) {
            state->on_event([](ReplicaDriver& driver, Sequencer& sequencer) {
              driver.tick();
              sequencer.tick();
            });
          },
          [=](Call& call) { state->take(std::move(call)); },
          [=](const PollEnded& ended) {
            state->on_event([&](ReplicaDriver& driver, Sequencer&) {
              driver.on_poll_ended(ended.payload.first, ended.payload.second);
            });
          },
          [=](const Envelope<wire::WorkEnded>&) {
            state->on_event([](ReplicaDriver& driver, Sequencer&) { driver.on_work_ended(); });
          },
          [=](const Controlled<wire::FlushRequest>& request) {
            return guarded([&] {
              state->on_event(
                  [&](ReplicaDriver& driver, Sequencer&) { driver.flush(*request.payload); });
              return answer(state->server->versions.applied());
            });
          },
          [=](const Envelope<wire::CloseRequest>&) {
            state->close();
            return answer(state->server->versions.applied());
          }};
}

}  // namespace

ReplicaActor open_replica(ActorHost& host, std::shared_ptr<ServerContext> server,
                          std::shared_ptr<Store> store, MemberSettings member) {
  auto shards = std::make_shared<ShardGroup>(host, server->link->layout().partitions);
  DriverSetup setup{std::move(server),
                    std::move(store),
                    std::move(shards),
                    host.cores(),
                    std::move(member),
                    {},
                    {}};
  ReplicaActor replica = spawn<caf::detached>(host.system(), replica_actor,
                                              std::make_shared<ReplicaState>(std::move(setup)));
  ask<Answer<>>(replica, Envelope<wire::OpenRequest>{empty_message<wire::OpenRequest>()}).get();
  return replica;
}

void close_replica(const ReplicaActor& replica) {
  ask<Answer<>>(replica, Envelope<wire::CloseRequest>{empty_message<wire::CloseRequest>()}).wait();
}

}  // namespace shoal
