#include "runtime/storage/placement.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runtime/storage/moved_columns.hpp"

namespace shoal {

std::vector<SegmentUse> segment_use(const Snapshot& snapshot) {
  absl::flat_hash_set<const Extent*> seen;
  absl::flat_hash_map<const Segment*, SegmentUse> by_segment;
  for (const auto& partition : snapshot.partitions()) {
    for_each_column(*partition, [&](const Column& column) {
      if (!column.is_stored() || !seen.insert(column.extent()).second) return;
      const Segment* segment = column.extent()->segment().get();
      SegmentUse& use = by_segment.try_emplace(segment, SegmentUse{segment}).first->second;
      const std::uint64_t checksum_bytes =
          segment->blocks_in(column.bytes()) * sizeof(std::uint64_t);
      use.live_bytes += round_up(column.bytes() + checksum_bytes, cache_line_bytes);
      ++use.live_columns;
    });
  }
  std::vector<SegmentUse> uses;
  for (const auto& [segment, use] : by_segment) uses.push_back(use);
  return uses;
}

SegmentSet segments_to_retire(const Snapshot& snapshot, bool purges) {
  constexpr std::size_t segments_max = 32;
  constexpr std::uint64_t small_bytes = 16 * mebibyte;
  auto uses = segment_use(snapshot);
  std::ranges::sort(uses, {}, &SegmentUse::live_bytes);
  const auto small = static_cast<std::size_t>(
      std::ranges::lower_bound(uses, small_bytes, {}, &SegmentUse::live_bytes) - uses.begin());
  const std::size_t smallest = small > segments_max ? small / 2 : 0;
  SegmentSet retired;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const auto& [segment, live_bytes, live_columns] = uses[i];
    const bool holds_more = segment->layout == 1 ? cache_line_bytes + live_bytes < segment->size
                                                 : live_columns < segment->columns;
    const bool is_purged =
        purges && !segment->path.empty() && (holds_more || !exists(segment->path));
    if (i < smallest || 2 * live_bytes < segment->size || is_purged) retired.insert(segment);
  }
  return retired;
}

bool must_move(const Column& column, const SegmentSet& retired) {
  return !column.is_stored() || retired.contains(column.extent()->segment().get());
}

std::shared_ptr<const Partition> store_columns(
    const Partition& partition, const SegmentSet& retired,
    const std::function<SegmentWriter&(const TableId&)>& writer_for, Control& control) {
  MovedColumns moved;
  return std::make_shared<Partition>(
      with_columns(partition, [&](const TableId& id, Column& column) {
        if (!must_move(column, retired)) return;
        Column& copy = moved.copy_of(column);
        if (copy.empty()) copy = writer_for(id).append(column.unverified(), control);
        column = copy;
      }));
}

std::shared_ptr<const Partition> copy_columns(const Partition& partition, SegmentWriter& writer,
                                              Control& control) {
  SegmentSet all;
  for_each_column(partition,
                  [&](const Column& column) { all.insert(column.extent()->segment().get()); });
  return store_columns(partition, all, [&](const TableId&) -> auto& { return writer; }, control);
}

}  // namespace shoal
