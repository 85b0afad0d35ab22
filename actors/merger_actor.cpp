#include "actors/merger_actor.hpp"

#include <future>
#include <memory>
#include <mutex>

#include "actors/job_interfaces.hpp"

namespace shoal {
namespace {

MergerActor::behavior_type merger_actor(const std::shared_ptr<Merger>& merger,
                                        const std::shared_ptr<CoreBudget>& cores,
                                        const std::shared_ptr<Meters>& meters) {
  return {[merger, cores, meters](MergeOrder& order) {
    MergeCargo cargo = std::move(order.cargo);
    fulfil(*cargo.result, [&] {
      const std::scoped_lock core(*cores);
      const std::uint64_t until = order.message.read([](auto in) { return in.getUntil(); });
      MergedTiles merged;
      measure(meters, duty::mergers,
              [&] { merged = merger->step({std::move(cargo.pieces), until}); });
      return merged;
    });
  }};
}

}  // namespace

MergeSettings merge_settings(ActorHost& host, SpillPolicy spill, Observer observer) {
  const auto start = [&host](const std::shared_ptr<Merger>& merger) -> MergerPort {
    // It ends with the last reference to it, which is this port's.
    return [actor = spawn<caf::detached>(host.system(), merger_actor, merger, host.cores(),
                                         host.duties().meters())](MergeStep step) {
      const auto result = std::make_shared<std::promise<MergedTiles>>();
      auto future = result->get_future();
      auto message = Message<wire::MergeStep>::build([&](auto out) { out.setUntil(step.until); });
      tell(actor, MergeOrder{std::move(message), {std::move(step.pieces), result}});
      return future;
    };
  };
  return {std::move(spill), host.threads(), start, std::move(observer)};
}

}  // namespace shoal
