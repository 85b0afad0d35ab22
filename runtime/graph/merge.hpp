#pragma once

#include "runtime/graph/partition.hpp"
#include "runtime/graph/schema.hpp"

// Merging changes no answer. Results are in memory, and stored layers are verified again first.

namespace shoal {

/// Of a table of values. Throws std::out_of_range if the schema has no such table.
[[nodiscard]] const Feature& feature_of(const TableId& id, const Schema& schema);

/// Whether a table is one layer that holds nothing removed.
[[nodiscard]] bool is_flat(const LayerStack& table);

/// The layer with each column as Column::unverified() gives it.
[[nodiscard]] LayerPtr unverified(const LayerPtr& layer);

/// Replaces the table's layers from `first` on by one, or by none if they come to nothing.
void merge_layers(LayerStack& table, std::size_t first, const TableId& id, const Schema& schema,
                  KeyIndexer& indexer);

/// The partition with every table flat.
[[nodiscard]] Partition flatten(const Partition& partition, const Schema& schema,
                                const Partitioner& partitioner);

}  // namespace shoal
