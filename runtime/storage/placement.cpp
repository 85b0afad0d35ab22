#include "runtime/storage/placement.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runtime/core/mapped_reads.hpp"

namespace shoal {
namespace {

/// The columns of one partition that have been moved, with their copies.
class MovedColumns {
 public:
  /// The copy of a column with the same bytes, which is empty if there is none yet.
  Column& copy_of(const Column& column) {
    // A foreign key gives four tables of lists, and most of their columns have a twin.
    constexpr std::size_t compared_max = 32;
    const auto [entry, is_new] = first_of_.try_emplace(column.extent(), copies_.size());
    if (!is_new) return copies_[entry->second].second;
    if (column.bytes() >= compared_bytes_min) {
      std::vector<std::size_t>& alike = by_size_[column.bytes()];
      for (const std::size_t other : alike) {
        if (!are_equal(column, copies_[other].first)) continue;
        entry->second = other;
        return copies_[other].second;
      }
      if (alike.size() == compared_max) alike.erase(alike.begin());
      alike.push_back(copies_.size());
    }
    return copies_.emplace_back(column, Column()).second;
  }

 private:
  static constexpr std::size_t compared_bytes_min = 256;

  static bool are_equal(const Column& one, const Column& other) {
    const std::array copies{one.unverified(), other.unverified()};
    const auto start_alike = [&](std::size_t bytes) {
      return std::memcmp(copies[0].view<char>().range(0, bytes),
                         copies[1].view<char>().range(0, bytes), bytes) == 0;
    };
    return guard_mapped_reads(
        [&] { return start_alike(compared_bytes_min) && start_alike(one.bytes()); });
  }

  std::vector<std::pair<Column, Column>> copies_;
  absl::flat_hash_map<const Extent*, std::size_t> first_of_;
  absl::flat_hash_map<std::uint64_t, std::vector<std::size_t>> by_size_;
};

}  // namespace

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
