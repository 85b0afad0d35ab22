#pragma once

#include "actors/interfaces.hpp"
#include "runtime/replication/member.hpp"

namespace shoal {

/// Has a thread of its own, because it waits for the disk. It fills in the setup's shards and
/// callbacks when it opens.
[[nodiscard]] ReplicaActor spawn_replica(caf::actor_system& system, MemberSetup setup);

/// A cluster's sequencer, which runs on rank 0. It has a thread of its own, because it waits for
/// the other servers.
[[nodiscard]] CoordinatorActor spawn_coordinator(caf::actor_system& system,
                                                 const ReplicaActor& replica);

}  // namespace shoal
