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
  std::vector<std::uint64_t> features = {};  ///< How many values each has, if they were counted.

  [[nodiscard]] bool is_consecutive() const { return count == 0 || max_key - min_key == count - 1; }
};

struct EdgeTotals {
  std::uint64_t count = 0;
  double weight_sum = 0;
  bool has_negative_weight = false;
  std::vector<std::uint64_t> features = {};
};

/// Whether a census also counts each feature's values, which takes longer.
enum class CensusDepth : std::uint8_t { totals, features };

/// Place by place. `sums` grows to fit.
void add_counts(std::vector<std::uint64_t>& sums, const std::vector<std::uint64_t>& counts);

/// Counts over some partitions, laid out like a Schema.
struct Totals {
  std::vector<NodeTotals> nodes;
  std::vector<EdgeTotals> edges;

  Totals() = default;
  explicit Totals(const Schema& schema)
      : nodes(schema.node_types.size()), edges(schema.edge_types.size()) {}

  void add(const Partition& partition);
  /// Only a table of nodes or of incoming lists counts.
  void add(const TableId& id, const LayerStack& table);
  void add(const Totals& other);
};

/// A version, with what any read of it needs first.
struct Head {
  std::uint64_t version = 0;
  std::shared_ptr<const Schema> schema;
};

class DenseCopier;
class Listings;
class ReaderCache;

/// One version of the graph: its schema and the partitions that the shards lent for it.
/// Immutable, so any number of threads read it with no lock. It keeps its data alive.
class Snapshot {
 public:
  using Partitions = std::vector<std::shared_ptr<const Partition>>;

  Snapshot(std::uint64_t version, Schema schema, Partitions partitions);

  /// The same, at a cost that follows what differs from `earlier`.
  Snapshot(std::uint64_t version, Schema schema, Partitions partitions, const Snapshot& earlier);

  // Its dense copy refers to it.
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Version 0, with no types.
  [[nodiscard]] static std::shared_ptr<const Snapshot> empty(std::uint32_t partitions);

  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] const Partitioner& partitioner() const { return partitioner_; }
  [[nodiscard]] const Partitions& partitions() const { return partitions_; }
  [[nodiscard]] bool holds(std::uint32_t partition) const {
    return !partitions_[partition]->is_absent();
  }
  [[nodiscard]] std::vector<std::uint32_t> held() const;
  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] Footprint footprint() const;
  [[nodiscard]] Listings& listings() const { return *listings_; }
  [[nodiscard]] DenseCopier& dense_copier() const { return *dense_copier_; }
  [[nodiscard]] ReaderCache& readers() const { return *readers_; }

 private:
  std::uint64_t version_;
  Schema schema_;
  Partitions partitions_;
  Partitioner partitioner_;
  Totals totals_;
  std::shared_ptr<Listings> listings_;
  std::shared_ptr<DenseCopier> dense_copier_;
  std::shared_ptr<ReaderCache> readers_;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// The snapshot with only the partitions that it holds of `kept`. Itself, if that is all of them.
[[nodiscard]] SnapshotPtr keep_only(const SnapshotPtr& snapshot,
                                    std::span<const std::uint32_t> kept);

/// The snapshot with the partitions that only `more`, of the same version, holds.
[[nodiscard]] SnapshotPtr combine(const SnapshotPtr& snapshot, const Snapshot& more);

[[nodiscard]] Totals take_census(const Snapshot& snapshot, std::span<const Key> partitions,
                                 CensusDepth depth);

}  // namespace shoal
