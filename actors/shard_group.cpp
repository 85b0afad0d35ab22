#include "actors/shard_group.hpp"

#include <caf/scoped_actor.hpp>
#include <optional>

namespace shoal {
namespace {

template <class Schema>
Message<Schema> for_version(std::uint64_t version) {
  return Message<Schema>::build([&](auto out) { out.setVersion(version); });
}

}  // namespace

ShardGroup::ShardGroup(caf::actor_system& system, std::uint32_t partitions,
                       const std::shared_ptr<CoreBudget>& cores)
    : system_(&system) {
  for (std::uint32_t number = 0; number < partitions; ++number) {
    shards_.push_back(spawn_shard(system, number, cores));
  }
}

Snapshot::Partitions ShardGroup::stage(std::uint64_t version,
                                       const std::shared_ptr<const Staging>& staging,
                                       std::size_t window) const {
  const caf::scoped_actor self(*system_);
  const auto message = for_version<wire::StageRequest>(version);
  Snapshot::Partitions partitions(shards_.size());
  std::optional<Error> failure;
  std::size_t asked = 0;
  for (std::size_t answered = 0;; ++answered) {
    for (; !failure && asked < std::min(answered + window, shards_.size()); ++asked) {
      self->send(shards_[asked], StageWrite{message, staging});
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
  for (std::size_t i = 0; i < shards_.size(); ++i)
    tell(shards_[i], Publish{message, snapshot.partitions()[i]});
}

}  // namespace shoal
