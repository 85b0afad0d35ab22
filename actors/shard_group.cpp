#include "actors/shard_group.hpp"

#include <caf/scoped_actor.hpp>
#include <deque>
#include <mutex>
#include <optional>

#include "runtime/core/wire.hpp"

namespace shoal {

ShardGroup::ShardGroup(ActorHost& host, std::uint32_t partitions)
    : system_(host.system()), cores_(host.cores()), threads_(host.threads()) {
  for (std::uint32_t number = 0; number < partitions; ++number)
    shards_.emplace_back(number, spawn_shard(system_, number));
}

Snapshot::Partitions ShardGroup::ask_each(const Snapshot& current, const Members& shards, Pace pace,
                                          const StageWrite& request) const {
  const caf::scoped_actor self(system_);
  Snapshot::Partitions partitions = current.partitions();
  std::optional<Error> failure;
  std::deque<std::scoped_lock<CoreBudget>> turns;
  std::size_t asked = 0;
  for (std::size_t answered = 0;; ++answered) {
    for (; !failure && asked < std::min(answered + pace.window, shards.size()); ++asked) {
      if (pace.per_shard != nullptr) turns.emplace_back(*pace.per_shard);
      self->send(shards[asked].second, request);
    }
    if (answered == asked) break;
    self->receive(
        [&](const Answer<LentPartition>& lent) {
          partitions[lent.payload.number] = lent.payload.partition;
        },
        [&](const caf::error& error) {
          if (!failure) failure = from_caf_error(error);
        });
    if (turns.empty()) continue;
    turns.pop_front();
    request.payload.control->finish_step();
  }
  if (failure) throw Error(*failure);
  return partitions;
}

Snapshot::Partitions ShardGroup::overlay(const Snapshot& current, std::uint64_t version,
                                         const PreparedWrite& write, std::uint64_t frozen_version,
                                         Control& control) const {
  Members touched;
  std::ranges::copy_if(shards_, back_inserter(touched),
                       [&](const auto& shard) { return write.touches(shard.first); });
  const auto message = Message<wire::StageRequest>::build([&](auto out) {
    out.setVersion(version);
    out.setFrozenVersion(frozen_version);
  });
  // One turn for all shards: a turn each would put each behind a batch.
  const std::scoped_lock core(*cores_);
  return ask_each(current, touched, {threads_ > 1 ? partitions_max : 1, nullptr},
                  {message, {&control, nullptr, &write}});
}

Snapshot::Partitions ShardGroup::build(const Snapshot& current, std::uint64_t version,
                                       const PreparedWrite& write, const NewSegment& segment,
                                       Control& control) const {
  const auto message = Message<wire::StageRequest>::build([&](auto out) {
    out.setVersion(version);
    out.setIntoSegment();
  });
  Members held;
  for (const std::uint32_t number : current.held()) held.push_back(shards_[number]);
  const std::size_t at_once = std::min<std::uint64_t>(threads_, write.builders_max(held.size()));
  return ask_each(current, held, {at_once, cores_.get()}, {message, {&control, &segment, &write}});
}

void ShardGroup::publish(const Snapshot* current, const Snapshot& next) const {
  const auto message =
      Message<wire::PublishRequest>::build([&](auto out) { out.setVersion(next.version()); });
  for (const auto& [number, shard] : shards_) {
    if (current == nullptr || current->partitions()[number] != next.partitions()[number])
      tell(shard, Publish{message, next.partitions()[number]});
  }
}

}  // namespace shoal
