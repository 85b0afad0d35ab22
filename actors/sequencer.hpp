#pragma once

#include "actors/interfaces.hpp"
#include "runtime/core/core_budget.hpp"
#include "runtime/graph/snapshot_board.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {

struct SequencerSetup {
  std::shared_ptr<Store> store;
  std::shared_ptr<SnapshotBoard> board;
  std::shared_ptr<CoreBudget> cores;
  std::size_t threads = 1;
};

/// The sequencer has a thread of its own, because it waits for the disk. It spawns the shards when
/// it opens the graph.
[[nodiscard]] SequencerActor spawn_sequencer(caf::actor_system& system, SequencerSetup setup);

}  // namespace shoal
