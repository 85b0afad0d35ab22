#include "actors/merger.hpp"

#include <memory>
#include <mutex>

#include "actors/job_interfaces.hpp"
#include "runtime/matrix/merge_codec.hpp"

namespace shoal {
namespace {

MergerActor::behavior_type merger_actor(const std::shared_ptr<Merger>& merger,
                                        const std::shared_ptr<CoreBudget>& cores,
                                        const std::shared_ptr<Meters>& meters) {
  return {[merger, cores, meters](MergeCall& call) {
    return guarded([&] {
      const std::scoped_lock core(*cores);
      MergedTiles merged;
      measure(meters, duty::mergers, [&] {
        merged = merger->step(decode_step({std::move(call.message), std::move(call.payload)}));
      });
      auto [message, columns] = encode_tiles(std::move(merged));
      return MergeAnswer{std::move(message), std::move(columns)};
    });
  }};
}

}  // namespace

MergeSettings merge_settings(ActorHost& host, SpillPolicy spill, Observer observer) {
  const auto start = [&host](const std::shared_ptr<Merger>& merger) -> MergerPort {
    // It ends with the last reference to it, which is this port's.
    return [actor = spawn<caf::detached>(host.system(), merger_actor, merger, host.cores(),
                                         host.duties().meters())](MergeStep step) {
      auto [message, columns] = encode_step(std::move(step));
      return ask<MergeAnswer>(actor, MergeCall{std::move(message), std::move(columns)},
                              [](MergeAnswer merged) {
                                return decode_tiles({merged.message, std::move(merged.payload)});
                              });
    };
  };
  return {std::move(spill), host.threads(), start, std::move(observer)};
}

}  // namespace shoal
