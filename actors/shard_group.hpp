#pragma once

#include <memory>
#include <span>
#include <vector>

#include "actors/shard.hpp"

namespace shoal {

/// A server's shard actors. Its calls block, so use it from an actor with a thread of its own.
class ShardGroup final : public Shards {
 public:
  /// Spawns a shard for each of the `held` partitions.
  ShardGroup(caf::actor_system& system, std::span<const std::uint32_t> held,
             const std::shared_ptr<CoreBudget>& cores);

  [[nodiscard]] Snapshot::Partitions stage(std::uint64_t version, const Staging& staging,
                                           std::size_t window) const override;
  void publish(const Snapshot& snapshot) const override;

 private:
  caf::actor_system* system_;
  std::vector<std::pair<std::uint32_t, ShardActor>> shards_;
};

}  // namespace shoal
