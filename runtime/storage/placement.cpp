#include "runtime/storage/placement.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runtime/graph/merge.hpp"

namespace shoal {

std::vector<SegmentUse> segment_use(const Snapshot& snapshot) {
  absl::flat_hash_set<const Extent*> seen;
  absl::flat_hash_map<const Segment*, std::uint64_t> live_bytes;
  for (const auto& partition : snapshot.partitions()) {
    for_each_column(*partition, [&](const Column& column) {
      if (!column.is_stored() || !seen.insert(column.extent()).second) return;
      live_bytes[column.extent()->segment().get()] += round_up(column.bytes(), cache_line_bytes);
    });
  }
  std::vector<SegmentUse> uses;
  for (const auto& [segment, bytes] : live_bytes) uses.push_back({segment, bytes});
  return uses;
}

SegmentSet segments_to_retire(const Snapshot& snapshot) {
  auto uses = segment_use(snapshot);
  std::ranges::sort(uses, {}, &SegmentUse::live_bytes);
  const std::size_t smallest = uses.size() > segments_max ? uses.size() / 2 : 0;
  SegmentSet retired;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (i < smallest || 2 * uses[i].live_bytes < uses[i].segment->size) {
      retired.insert(uses[i].segment);
    }
  }
  return retired;
}

void store_columns(Partition& partition, const SegmentSet& retired, SegmentWriter& writer,
                   Control& control) {
  // The original is kept so that its address is not reused for another column.
  struct Move {
    Column from;
    Column to;
  };
  absl::flat_hash_map<const Extent*, Move> moves;
  for_each_column(partition, [&](Column& column) {
    const Segment* segment = column.extent()->segment().get();
    if (column.is_stored() && !retired.contains(segment)) return;
    Move& move = moves[column.extent()];
    if (move.to.empty()) {
      verify_again(column);
      const auto* bytes = reinterpret_cast<const char*>(column.extent()->unverified_data());
      move = {column, writer.append({bytes, column.bytes()}, control)};
    }
    column = move.to;
  });
}

std::shared_ptr<const Partition> copy_columns(const Partition& partition, SegmentWriter& writer,
                                              Control& control) {
  SegmentSet all;
  for_each_column(partition,
                  [&](const Column& column) { all.insert(column.extent()->segment().get()); });
  auto copy = std::make_shared<Partition>(partition);
  store_columns(*copy, all, writer, control);
  return copy;
}

}  // namespace shoal
