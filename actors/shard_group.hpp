#pragma once

#include <memory>
#include <span>
#include <vector>

#include "actors/actor_host.hpp"
#include "actors/shard.hpp"

namespace shoal {

/// A server's shard actors. Its calls block, so use it from a thread of its own. It takes the cores
/// for the shards' work, so that no shard ever waits for one.
class ShardGroup final : public Shards {
 public:
  /// Spawns a shard for each of the `held` partitions.
  ShardGroup(ActorHost& host, std::span<const std::uint32_t> held);

  [[nodiscard]] Snapshot::Partitions overlay(std::uint64_t version, const PreparedWrite& write,
                                             const SnapshotPtr& frozen,
                                             Control& control) const override;
  [[nodiscard]] Snapshot::Partitions build(std::uint64_t version, const PreparedWrite& write,
                                           const NewSegment& segment,
                                           Control& control) const override;
  void publish(const Snapshot& snapshot) const override;

 private:
  struct Pace {
    std::size_t window;     ///< The most shards at work at once.
    CoreBudget* per_shard;  ///< If set, each of them takes a turn from it.
  };

  /// Sends each shard `request_for(its number)`.
  [[nodiscard]] Snapshot::Partitions ask_each(const Schema& schema, const Partitioner& partitioner,
                                              Pace pace, const auto& request_for) const;

  caf::actor_system& system_;
  std::shared_ptr<CoreBudget> cores_;
  std::size_t threads_;
  std::vector<std::pair<std::uint32_t, ShardActor>> shards_;
};

}  // namespace shoal
