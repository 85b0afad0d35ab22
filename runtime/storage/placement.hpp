#pragma once

#include <set>
#include <vector>

#include "runtime/graph/snapshot.hpp"
#include "runtime/storage/segment_writer.hpp"

// Which columns go into the next segment.

namespace shoal {

struct SegmentUse {
  const Segment* segment;
  std::uint64_t live_bytes;
};

[[nodiscard]] std::vector<SegmentUse> segment_use(const Snapshot& snapshot);

using SegmentSet = std::set<const Segment*>;

inline constexpr std::size_t segments_max = 32;

/// The segments that the next write should empty: those that are mostly replaced data, and the
/// smallest ones once there are more than `segments_max`.
[[nodiscard]] SegmentSet segments_to_retire(const Snapshot& snapshot);

/// Moves into `writer` every column that is in no segment yet, or in a retired one.
void store_columns(Partition& partition, const SegmentSet& retired, SegmentWriter& writer,
                   Control& control);

/// A partition with no overlays, with all its columns copied into `writer`.
[[nodiscard]] std::shared_ptr<const Partition> copy_columns(const Partition& partition,
                                                            SegmentWriter& writer,
                                                            Control& control);

}  // namespace shoal
