#pragma once

#include <map>

#include "runtime/core/core_budget.hpp"
#include "runtime/storage/placement.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {

/// What has been written since the last version that is wholly in segments.
class Backlog {
 public:
  void add(std::uint64_t version, std::uint64_t bytes) {
    bytes_by_version_[version] = bytes;
    bytes_ += bytes;
  }
  void cut_through(std::uint64_t version);

  /// Weighs what the backlog costs, in memory, on disk and in time to open the graph, against the
  /// layers that a compaction leaves for readers.
  [[nodiscard]] bool is_due(const Footprint& current, const Footprint& checkpoint) const;

  /// Whether writes have outrun compaction so far that they must wait for it.
  [[nodiscard]] bool is_full(const Footprint& current) const;

 private:
  std::map<std::uint64_t, std::uint64_t> bytes_by_version_;
  std::uint64_t bytes_ = 0;
};

/// The segment that the shards fill together for one bulk write. It outlives their work.
struct NewSegment {
  SegmentWriter& writer;
  SegmentSet retired;  ///< Their columns move into it too.

  /// The partition with every column in a segment that stays. Its new layers are merged with any
  /// below that are not much larger.
  [[nodiscard]] std::shared_ptr<const Partition> take(Partition partition, const Schema& schema,
                                                      const Partitioner& partitioner,
                                                      Control& control) const;
};

/// Puts all of one version in segments, a partition at a time. It changes no answer.
class Compaction {
 public:
  enum class Depth : std::uint8_t {
    /// Merges each table's new layers, and those below that are about as small or largely dead.
    tiered,
    /// Also leaves nothing that was removed or replaced in any of the version's segments.
    purging,
    /// Also leaves every table flat.
    full,
  };

  /// Plans it, on the thread that uses the store.
  Compaction(SnapshotPtr source, Depth depth, Store& store);

  /// On any thread. Holds one of `cores` for a partition at a time.
  [[nodiscard]] SnapshotPtr run(CoreBudget& cores, Control& control) const;

 private:
  void choose_layers(Depth depth);
  void choose_segments(Depth depth, Store& store);
  [[nodiscard]] std::size_t first_merged(const TableId& id, const LayerStack& table) const;

  SnapshotPtr source_;
  std::map<TableId, std::size_t> layers_kept_;
  SegmentSet retired_;
  std::unique_ptr<SegmentWriter> shared_writer_;
  /// A large table gets a segment of its own, which its next merge then frees whole.
  std::map<TableId, std::unique_ptr<SegmentWriter>> own_writers_;
};

/// A full compaction on this thread, with no budget and no way to cancel.
[[nodiscard]] SnapshotPtr compact(const SnapshotPtr& snapshot, Store& store);

/// `current` with the layers that it has kept from `source` replaced by their compacted form.
/// The writes between the two must have left those layers frozen.
[[nodiscard]] SnapshotPtr rebase(const Snapshot& current, const Snapshot& source,
                                 const Snapshot& compacted);

}  // namespace shoal
