#pragma once

#include "actors/actor_host.hpp"
#include "runtime/matrix/matrix_merge.hpp"

namespace shoal {

/// Settings for a merge whose mergers are actors of the host, which must outlive it.
[[nodiscard]] MergeSettings merge_settings(ActorHost& host, SpillPolicy spill,
                                           Observer observer = {});

}  // namespace shoal
