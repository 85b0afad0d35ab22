#pragma once

#include <memory>
#include <vector>

#include "actors/actor_host.hpp"
#include "actors/shard.hpp"

namespace shoal {

/// A server's shard actors. Its calls block, so use it from a thread of its own. It takes the cores
/// for the shards' work, so that no shard ever waits for one.
class ShardGroup final : public Shards {
 public:
  /// Spawns a shard for each partition. That of an absent one has nothing to do.
  ShardGroup(ActorHost& host, std::uint32_t partitions);

  [[nodiscard]] Snapshot::Partitions overlay(const Snapshot& current, std::uint64_t version,
                                             const PreparedWrite& write,
                                             std::uint64_t frozen_version,
                                             Control& control) const override;
  [[nodiscard]] Snapshot::Partitions build(const Snapshot& current, std::uint64_t version,
                                           const PreparedWrite& write, const NewSegment& segment,
                                           Control& control) const override;
  void publish(const Snapshot* current, const Snapshot& next) const override;

 private:
  using Members = std::vector<std::pair<std::uint32_t, ShardActor>>;

  struct Pace {
    std::size_t window;     ///< The most shards at work at once.
    CoreBudget* per_shard;  ///< If set, each of them takes a turn from it.
  };

  /// `current` with the answers of the `shards` to `request`.
  [[nodiscard]] Snapshot::Partitions ask_each(const Snapshot& current, const Members& shards,
                                              Pace pace, const StageWrite& request) const;

  caf::actor_system& system_;
  std::shared_ptr<CoreBudget> cores_;
  std::size_t threads_;
  Members shards_;
};

}  // namespace shoal
