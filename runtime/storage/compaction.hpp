#pragma once

#include <map>

#include "runtime/core/core_budget.hpp"
#include "runtime/storage/placement.hpp"

namespace shoal {

/// What has been written since the last version that is wholly in segments.
class Backlog {
 public:
  void add(std::uint64_t version, std::uint64_t bytes) { bytes_by_version_[version] = bytes; }
  void cut_through(std::uint64_t version) {
    bytes_by_version_.erase(bytes_by_version_.begin(), bytes_by_version_.upper_bound(version));
  }
  [[nodiscard]] bool empty() const { return bytes_by_version_.empty(); }

  /// Compaction is due at 1, and writes wait for it at 2. It weighs what the backlog costs, in
  /// memory and in time to open the graph, against what a compaction would have to rewrite.
  [[nodiscard]] double pressure(const Snapshot& current) const;

 private:
  std::map<std::uint64_t, std::uint64_t> bytes_by_version_;
};

/// The segment that the shards fill together for one version. It outlives their work.
struct NewSegment {
  SegmentWriter& writer;
  SegmentSet retired;  ///< Their columns move into it too.

  /// The partition with its layers merged, and every column in a segment that stays.
  [[nodiscard]] std::shared_ptr<const Partition> take(const Partition& partition,
                                                      const Schema& schema,
                                                      const Partitioner& partitioner,
                                                      Control& control) const;
};

/// The same version with no overlays, and every column in a segment. Holds one of `cores` for a
/// partition at a time, and finishes the writer.
[[nodiscard]] SnapshotPtr compact(const Snapshot& snapshot, SegmentWriter& writer,
                                  CoreBudget& cores, Control& control);
/// With no budget and no way to cancel.
[[nodiscard]] SnapshotPtr compact(const Snapshot& snapshot, SegmentWriter& writer);

/// `current` with the layers that it has kept from `source` replaced by their compacted form.
/// The writes between the two must have been appends that left those layers frozen.
[[nodiscard]] SnapshotPtr rebase(const Snapshot& current, const Snapshot& source,
                                 const Snapshot& compacted);

}  // namespace shoal
