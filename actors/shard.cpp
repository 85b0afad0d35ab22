#include "actors/shard.hpp"

#include <memory>

namespace shoal {
namespace {

struct Shard {
  std::uint32_t number;
  std::shared_ptr<CoreBudget> cores;
  std::shared_ptr<const Partition> partition = {};
};

ShardActor::behavior_type shard_actor(const std::shared_ptr<Shard>& shard) {
  return {[shard](const StageWrite& request) {
            return guarded([&] {
              auto next = request.cargo->stage(*shard->partition, shard->number, *shard->cores);
              return answer(version_of(request), LentPartition{shard->number, std::move(next)});
            });
          },
          [shard](const Publish& request) { shard->partition = request.cargo; }};
}

}  // namespace

ShardActor spawn_shard(caf::actor_system& system, std::uint32_t number,
                       std::shared_ptr<CoreBudget> cores) {
  return spawn(system, shard_actor, std::make_shared<Shard>(Shard{number, std::move(cores)}));
}

}  // namespace shoal
