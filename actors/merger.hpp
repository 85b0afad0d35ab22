#pragma once

#include "actors/actor_host.hpp"
#include "actors/job_interfaces.hpp"
#include "runtime/matrix/matrix_merge.hpp"

namespace shoal {

class HopWorker;

/// Settings for a merge whose mergers are actors of the host, which must outlive it.
[[nodiscard]] MergeSettings merge_settings(ActorHost& host, SpillPolicy spill,
                                           Observer observer = {});

/// The worker must outlive the claim of each call.
[[nodiscard]] BlockMergerActor spawn_block_merger(ActorHost& host, HopWorker& worker);

}  // namespace shoal
