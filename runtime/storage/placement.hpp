#pragma once

#include <set>

#include "runtime/graph/snapshot.hpp"
#include "runtime/storage/segment_writer.hpp"

// Which columns go into the next segment.

namespace shoal {

struct SegmentUse {
  const Segment* segment;
  std::uint64_t live_bytes = 0;  ///< With checksums.
  std::uint64_t live_columns = 0;
};

[[nodiscard]] std::vector<SegmentUse> segment_use(const Snapshot& snapshot);

using SegmentSet = std::set<const Segment*>;

/// The segments to empty: those that are mostly replaced data, and the smallest once there are
/// many. If it `purges`, also every file that holds anything else than this version, or has been
/// deleted.
[[nodiscard]] SegmentSet segments_to_retire(const Snapshot& snapshot, bool purges = false);

/// Whether a column is in no segment yet, or in a retired one.
[[nodiscard]] bool must_move(const Column& column, const SegmentSet& retired);

/// The partition with each such column verified and moved into its table's writer. Those that
/// have the same bytes get one copy.
[[nodiscard]] std::shared_ptr<const Partition> store_columns(
    const Partition& partition, const SegmentSet& retired,
    const std::function<SegmentWriter&(const TableId&)>& writer_for, Control& control);

/// The same with all its columns.
[[nodiscard]] std::shared_ptr<const Partition> copy_columns(const Partition& partition,
                                                            SegmentWriter& writer,
                                                            Control& control);

}  // namespace shoal
