#include "actors/shard.hpp"

#include "runtime/graph/merge.hpp"

namespace shoal {
namespace {

struct Shard {
  std::uint32_t number;

  std::shared_ptr<CoreBudget> cores;
  std::shared_ptr<const Partition> partition = {};

  [[nodiscard]] LentPartition stage(const Staging& staging) const {
    Control& control = *staging.context.control;
    if (!staging.writer) {
      const std::size_t frozen =
          staging.frozen ? staging.frozen->partitions()[number]->overlays.size() : 0;
      return {number, std::make_shared<Partition>(
                          staging.prepared.apply(*partition, number, frozen, control))};
    }
    const std::scoped_lock core(*cores);
    auto next = std::make_shared<Partition>(
        flatten(staging.prepared.apply(*partition, number, 0, control), staging.prepared.schema(),
                staging.prepared.partitioner()));
    store_columns(*next, staging.retired, *staging.writer, control);
    control.finish_step();
    return {number, next};
  }
};

ShardActor::behavior_type shard_actor(const std::shared_ptr<Shard>& shard) {
  return {[shard](StageWrite& request) {
            // Moved out, so that a failed write's file is removed before its caller hears of it.
            const auto staging = std::move(request.cargo);
            return guarded([&] { return answer(version_of(request), shard->stage(*staging)); });
          },
          [shard](const Publish& request) { shard->partition = request.cargo; }};
}

}  // namespace

ShardActor spawn_shard(caf::actor_system& system, std::uint32_t number,
                       std::shared_ptr<CoreBudget> cores) {
  return system.spawn(shard_actor, std::make_shared<Shard>(Shard{number, std::move(cores)}));
}

}  // namespace shoal
