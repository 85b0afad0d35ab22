#pragma once

#include "runtime/graph/snapshot.hpp"

// Merging changes no answer. Results are in memory, and share any table that only one input has.

namespace shoal {

/// Each node's lists in `parts`, oldest first, joined and put in order of time.
/// If `type` is weighted, edges that have no weight get 1.
[[nodiscard]] Adjacency merge_lists(std::vector<const Adjacency*> parts, const EdgeType& type,
                                    KeyIndexer& indexer);

/// One layer with the contents of `layers`, oldest first.
[[nodiscard]] Layer merge_layers(std::span<const Layer* const> layers, const Schema& schema,
                                 KeyIndexer& indexer);

/// The partition with no overlays.
[[nodiscard]] Partition flatten(const Partition& partition, const Schema& schema,
                                const Partitioner& partitioner);

/// Checks a stored column again, although it passed before. What is made from it gets a checksum of
/// its own, which would hide any damage since.
void verify_again(const Column& column);

}  // namespace shoal
