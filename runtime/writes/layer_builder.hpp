#pragma once

#include <map>

#include "runtime/graph/partition.hpp"
#include "runtime/graph/rows.hpp"
#include "runtime/writes/list_edits.hpp"

namespace shoal {

/// Gives the tables of one partition the layers of one version.
class LayerBuilder {
 public:
  LayerBuilder(const Partition& base, const Schema& schema, std::uint64_t version,
               const Partitioner& partitioner)
      : partition_(base), schema_(schema), version_(version), indexer_(partitioner) {}

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] KeyIndexer& indexer() { return indexer_; }

  /// With this version's layers so far.
  [[nodiscard]] const LayerStack& table(const TableId& id) const;

  /// The tables of a type's features that are not empty.
  [[nodiscard]] std::vector<TableId> features_of(TableId::Kind kind, std::size_t type) const;

  /// Empties every table of a node type, or of an edge type.
  void clear(bool of_edges, std::size_t type);

  [[nodiscard]] ListEditor lists(const TableId& id) {
    return {edit(id), schema_.edge_types[id.type], version_, indexer_};
  }

  void set_rows(const TableId& id, const FeatureRecords& records);

  /// These two ignore a key that has a row already, or that has none.
  void add_nodes(std::size_t type, std::vector<Key> keys);
  void remove_rows(const TableId& id, std::vector<Key> keys);

  /// Merges each changed table's newest layers, but none of `frozen_version` or earlier.
  [[nodiscard]] Partition finish(std::uint64_t frozen_version) &&;

 private:
  [[nodiscard]] LayerStack& edit(const TableId& id);
  void push(const TableId& id, Layer layer);

  Partition partition_;
  const Schema& schema_;
  std::uint64_t version_;
  KeyIndexer indexer_;
  std::map<TableId, LayerStack> changed_;
};

}  // namespace shoal
