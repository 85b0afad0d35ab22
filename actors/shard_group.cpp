#include "actors/shard_group.hpp"

#include <caf/scoped_actor.hpp>
#include <deque>
#include <mutex>
#include <optional>

#include "runtime/core/wire.hpp"

namespace shoal {

ShardGroup::ShardGroup(ActorHost& host, std::span<const std::uint32_t> held)
    : system_(host.system()), cores_(host.cores()), threads_(host.threads()) {
  for (const std::uint32_t number : held)
    shards_.emplace_back(number, spawn_shard(system_, number));
}

Snapshot::Partitions ShardGroup::ask_each(const Schema& schema, const Partitioner& partitioner,
                                          Pace pace, const auto& request_for) const {
  const caf::scoped_actor self(system_);
  Snapshot::Partitions partitions(partitioner.count(), Partition::empty(schema));
  std::optional<Error> failure;
  std::deque<std::scoped_lock<CoreBudget>> turns;
  std::size_t asked = 0;
  for (std::size_t answered = 0;; ++answered) {
    for (; !failure && asked < std::min(answered + pace.window, shards_.size()); ++asked) {
      if (pace.per_shard != nullptr) turns.emplace_back(*pace.per_shard);
      self->send(shards_[asked].second, request_for(shards_[asked].first));
    }
    if (answered == asked) break;
    self->receive(
        [&](const Answer<LentPartition>& lent) {
          partitions[lent.payload.number] = lent.payload.partition;
        },
        [&](const caf::error& error) {
          if (!failure) failure = from_caf_error(error);
        });
    if (!turns.empty()) turns.pop_front();
  }
  if (failure) throw Error(*failure);
  return partitions;
}

Snapshot::Partitions ShardGroup::overlay(std::uint64_t version, const PreparedWrite& write,
                                         const SnapshotPtr& frozen, Control& control) const {
  // One turn for all shards: a turn each would put each behind a batch.
  const std::scoped_lock core(*cores_);
  const Pace pace{threads_ > 1 ? partitions_max : 1, nullptr};
  return ask_each(write.schema(), write.partitioner(), pace, [&](std::uint32_t number) {
    const auto fill = [&](wire::StageRequest::Builder out) {
      out.setVersion(version);
      out.setFrozenOverlays(frozen ? list_size(frozen->partitions()[number]->overlays) : 0);
    };
    return StageWrite{Message<wire::StageRequest>::build(fill), {&control, nullptr, &write}};
  });
}

Snapshot::Partitions ShardGroup::build(std::uint64_t version, const PreparedWrite& write,
                                       const NewSegment& segment, Control& control) const {
  const auto message = Message<wire::StageRequest>::build([&](auto out) {
    out.setVersion(version);
    out.setIntoSegment();
  });
  return ask_each(write.schema(), write.partitioner(), {threads_, cores_.get()},
                  [&](std::uint32_t) {
                    control.finish_step();
                    return StageWrite{message, {&control, &segment, &write}};
                  });
}

void ShardGroup::publish(const Snapshot& snapshot) const {
  const auto message =
      Message<wire::PublishRequest>::build([&](auto out) { out.setVersion(snapshot.version()); });
  for (const auto& [number, shard] : shards_) {
    tell(shard, Publish{message, snapshot.partitions()[number]});
  }
}

}  // namespace shoal
