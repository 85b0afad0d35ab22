#include "actors/merger.hpp"

#include <memory>
#include <mutex>

#include "messages/jobs.codec.h"
#include "runtime/propagation/hop_worker.hpp"

namespace shoal {
namespace {

MergerActor::behavior_type merger_actor(const std::shared_ptr<Merger>& merger,
                                        const std::shared_ptr<CoreBudget>& cores,
                                        const std::shared_ptr<Meters>& meters) {
  return {[merger, cores, meters](MergeCall& call) {
    return guarded([&] {
      const std::scoped_lock core(*cores);
      MergedTiles merged;
      // The step alone holds the pieces, so that those which go to disk free their memory.
      auto step = read_as<MergeStep>(call.message, std::exchange(call.payload, {}));
      measure(meters, duty::mergers, [&] { merged = merger->step(std::move(step)); });
      auto [message, columns] = to_packet<wire::MergedTiles>(merged);
      return MergeAnswer{std::move(message), std::move(columns)};
    });
  }};
}

BlockMergerActor::behavior_type block_merger_actor(const std::shared_ptr<Meters>& meters,
                                                   HopWorker* worker) {
  return {[worker, meters](JobCall& call) {
    const JobPayload payload = std::move(call.payload);
    payload.respond(reply_from([&] {
      Reply reply;
      measure(meters, duty::mergers, [&] {
        reply = call.message.read(
            [&](auto in) { return worker->merge(in.getJob().getPropagation(), payload.columns); });
      });
      return reply;
    }));
  }};
}

}  // namespace

BlockMergerActor spawn_block_merger(ActorHost& host, HopWorker& worker) {
  return spawn<caf::detached>(host.system(), block_merger_actor, host.duties().meters(), &worker);
}

MergeSettings merge_settings(ActorHost& host, SpillPolicy spill, Observer observer) {
  const auto start = [&host](const std::shared_ptr<Merger>& merger) -> MergerPort {
    // It ends with the last reference to it, which is this port's.
    return [actor = spawn<caf::detached>(host.system(), merger_actor, merger, host.cores(),
                                         host.duties().meters())](const MergeStep& step) {
      auto [message, columns] = to_packet<wire::MergeStep>(step);
      return ask<MergeAnswer>(actor, MergeCall{std::move(message), std::move(columns)},
                              [](const MergeAnswer& merged) {
                                return read_as<MergedTiles>(merged.message, merged.payload);
                              });
    };
  };
  return {std::move(spill), host.threads(), start, std::move(observer)};
}

}  // namespace shoal
