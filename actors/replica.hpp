#pragma once

#include "actors/actor_host.hpp"
#include "runtime/server/replica_driver.hpp"

namespace shoal {

/// Starts a server's replica actor and its shards, and waits until they have read the store. The
/// actor has a thread of its own, because it waits for the disk.
[[nodiscard]] ReplicaActor open_replica(ActorHost& host, std::shared_ptr<ServerContext> server,
                                        std::shared_ptr<Store> store, MemberSettings member = {});

/// Waits until it has given up the store. It drops the calls that wait, and all later ones.
void close_replica(const ReplicaActor& replica);

}  // namespace shoal
