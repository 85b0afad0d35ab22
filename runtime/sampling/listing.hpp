#pragma once

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/query.hpp"

// Both of these take a node type, or an edge type to mean the sources of its edges.

namespace shoal {

/// The keys at positions start, start + step, ..., at most `size` of them.
/// Nodes are ordered by partition, then by key.
[[nodiscard]] Buffer list_nodes(const Snapshot& snapshot, const NodesQuery& query,
                                Control& control);

/// min(count, all) distinct keys. Every subset, and every order of it, is equally likely.
[[nodiscard]] Buffer random_nodes(const Snapshot& snapshot, const RandomNodesQuery& query,
                                  Control& control);

}  // namespace shoal
