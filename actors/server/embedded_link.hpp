#pragma once

#include <memory>
#include <string>

#include "actors/server/job_host.hpp"

namespace shoal {

// An embedded graph's jobs speak the cluster's protocol, as a cluster of one server with one
// version.

/// For this process. Nothing is copied.
[[nodiscard]] std::shared_ptr<Link> link_to_embedded(std::shared_ptr<JobHost> host,
                                                     SnapshotPtr snapshot, Seconds timeout);

/// For this user's other processes, at a local address, until the result is dropped. They can read
/// the snapshot and run tasks, and cannot write to the graph.
[[nodiscard]] std::shared_ptr<void> expose_embedded(std::shared_ptr<JobHost> host,
                                                    SnapshotPtr snapshot,
                                                    const std::string& address);

}  // namespace shoal
