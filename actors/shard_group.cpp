#include "actors/shard_group.hpp"

#include <algorithm>
#include <caf/scoped_actor.hpp>
#include <optional>

namespace shoal {
namespace {

template <class Schema>
Message<Schema> for_version(std::uint64_t version) {
  return Message<Schema>::build([&](auto out) { out.setVersion(version); });
}

}  // namespace

ShardGroup::ShardGroup(caf::actor_system& system, std::span<const std::uint32_t> held,
                       const std::shared_ptr<CoreBudget>& cores)
    : system_(&system) {
  for (const std::uint32_t number : held) {
    shards_.emplace_back(number, spawn_shard(system, number, cores));
  }
}

Snapshot::Partitions ShardGroup::stage(std::uint64_t version, const Staging& staging,
                                       std::size_t window) const {
  const caf::scoped_actor self(*system_);
  const auto message = for_version<wire::StageRequest>(version);
  Snapshot::Partitions partitions(staging.prepared.partitioner().count(),
                                  Partition::empty(staging.prepared.schema()));
  std::optional<Error> failure;
  std::size_t asked = 0;
  for (std::size_t answered = 0;; ++answered) {
    for (; !failure && asked < std::min(answered + window, shards_.size()); ++asked) {
      self->send(shards_[asked].second, StageWrite{message, &staging});
    }
    if (answered == asked) break;
    self->receive(
        [&](const Answer<LentPartition>& lent) {
          partitions[lent.cargo.number] = lent.cargo.partition;
        },
        [&](const caf::error& error) {
          if (!failure) failure = from_caf_error(error);
        });
  }
  if (failure) throw Error(*failure);
  return partitions;
}

void ShardGroup::publish(const Snapshot& snapshot) const {
  const auto message = for_version<wire::PublishRequest>(snapshot.version());
  for (const auto& [number, shard] : shards_) {
    tell(shard, Publish{message, snapshot.partitions()[number]});
  }
}

}  // namespace shoal
