#include "actors/shard.hpp"

#include <memory>

namespace shoal {
namespace {

struct Shard {
  std::uint32_t number;
  std::shared_ptr<const Partition> partition = {};

  [[nodiscard]] std::shared_ptr<const Partition> stage(wire::StageRequest::Reader request,
                                                       const ShardWork& work) const {
    Partition next = work.write->apply(
        *partition, number, request.getVersion(),
        request.isFrozenVersion() ? request.getFrozenVersion() : ~0UL, *work.control);
    if (!request.isIntoSegment()) return std::make_shared<Partition>(std::move(next));
    return work.segment->take(std::move(next), work.write->schema(), work.write->partitioner(),
                              *work.control);
  }
};

ShardActor::behavior_type shard_actor(const std::shared_ptr<Shard>& shard) {
  return {[shard](const StageWrite& request) {
            return guarded([&] {
              auto next =
                  request.message.read([&](auto in) { return shard->stage(in, request.payload); });
              return answer(version_of(request), LentPartition{shard->number, std::move(next)});
            });
          },
          [shard](const Publish& request) { shard->partition = request.payload; }};
}

}  // namespace

ShardActor spawn_shard(caf::actor_system& system, std::uint32_t number) {
  return spawn(system, shard_actor, std::make_shared<Shard>(Shard{number}));
}

}  // namespace shoal
