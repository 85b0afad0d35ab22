#pragma once

#include "actors/shard.hpp"

namespace shoal {

/// A server's shards, as the sequencer talks to them. Its calls block, so use it from an actor
/// with a thread of its own.
class ShardGroup {
 public:
  ShardGroup(caf::actor_system& system, std::uint32_t partitions,
             const std::shared_ptr<CoreBudget>& cores);

  /// The partitions after a write, with at most `window` shards at work at once. After an error it
  /// asks no more, and throws once those at work are done.
  [[nodiscard]] Snapshot::Partitions stage(std::uint64_t version,
                                           const std::shared_ptr<const Staging>& staging,
                                           std::size_t window) const;

  /// Makes the snapshot's partitions the shards' own.
  void publish(const Snapshot& snapshot) const;

 private:
  caf::actor_system* system_;
  std::vector<ShardActor> shards_;
};

}  // namespace shoal
