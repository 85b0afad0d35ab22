#pragma once

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

/// The keys at positions start, start + step, ... of a node type, at most `size` of them.
/// Nodes are ordered by partition, then by key.
[[nodiscard]] Buffer list_nodes(const Snapshot& snapshot, const NodesQuery& query,
                                Control& control);

}  // namespace shoal
