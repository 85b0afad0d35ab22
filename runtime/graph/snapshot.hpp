#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "runtime/graph/partition.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {

struct NodeTotals {
  std::uint64_t count = 0;
  Key min_key = std::numeric_limits<Key>::max();
  Key max_key = 0;
};

struct EdgeTotals {
  std::uint64_t count = 0;
  double weight_sum = 0;
  bool has_negative_weight = false;
};

/// One version of the graph: its schema and the partitions that the shards lent for it.
/// Immutable, so any number of threads read it with no lock. It keeps its data alive.
class Snapshot {
 public:
  using Partitions = std::vector<std::shared_ptr<const Partition>>;

  Snapshot(std::uint64_t version, Schema schema, Partitions partitions);

  /// Version 0, with no types.
  [[nodiscard]] static std::shared_ptr<const Snapshot> empty(std::uint32_t partitions);

  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const Partitioner& partitioner() const { return partitioner_; }
  [[nodiscard]] const Partitions& partitions() const { return partitions_; }
  [[nodiscard]] const NodeTotals& node_totals(std::size_t type) const { return nodes_[type]; }
  [[nodiscard]] const EdgeTotals& edge_totals(std::size_t type) const { return edges_[type]; }

 private:
  void add_to_totals(const Layer& layer);

  std::uint64_t version_;
  Schema schema_;
  Partitions partitions_;
  Partitioner partitioner_;
  std::vector<NodeTotals> nodes_;
  std::vector<EdgeTotals> edges_;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// The keys that any layer of the partition has in the index that `index_of` picks out.
template <class IndexOf>
[[nodiscard]] KeyIndex united_index(const Partition& partition, const Partitioner& partitioner,
                                    const IndexOf& index_of) {
  std::vector<const KeyIndex*> parts;
  for (const Layer* layer : partition.layers()) parts.push_back(&index_of(*layer));
  return KeyIndexer(partitioner).unite(parts);
}

}  // namespace shoal
