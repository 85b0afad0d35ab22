#pragma once

#include "runtime/sampling/source.hpp"

namespace shoal {

// The first two take a node type, or an edge type to mean the sources of its edges.

/// The keys at positions start, start + step, ..., at most `size` of them.
/// Nodes are ordered by partition, then by key.
[[nodiscard]] Buffer list_nodes(Source& source, const NodesQuery& query);

/// min(count, all) distinct keys. Every subset, and every order of it, is equally likely.
[[nodiscard]] Buffer random_nodes(Source& source, const RandomNodesQuery& query);

/// `count` independent, uniform draws among the nodes of a type.
[[nodiscard]] Buffer uniform_nodes(Source& source, std::size_t type, std::uint64_t count,
                                   Draws draws);

}  // namespace shoal
