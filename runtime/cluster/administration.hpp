#pragma once

#include "runtime/cluster/info.hpp"
#include "runtime/cluster/link.hpp"

// What an operator does to a whole cluster.

namespace shoal {

/// Has every server that is up compact the newest version, which it returns. Once all have, none
/// needs the log before it, and they erase that.
std::uint64_t compact_servers(Link& link, Control& control);

/// Asks every server to stop, and waits until none listens. Returns how many it stopped.
std::size_t stop_servers(const Link& link, Control& control);

/// Moves a server's partitions to the others, and waits until it has left. It gives up only if
/// nothing moves for the link's timeout, and the drain then goes on without it.
void drain_server(Link& link, const std::string& address, Control& control);

/// Asks only those of `servers` that are not down.
[[nodiscard]] StorageInfo storage_of_servers(const Link& link,
                                             const std::vector<ServerStatus>& servers,
                                             Control& control);

}  // namespace shoal
