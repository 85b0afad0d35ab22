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
    constexpr std::size_t compared_bytes_min = 256;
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
  static bool are_equal(const Column& one, const Column& other) {
    return guard_mapped_reads(
        [&] { return chars_of(one.all<char>()) == chars_of(other.all<char>()); });
  }

  std::vector<std::pair<Column, Column>> copies_;
  absl::flat_hash_map<const Extent*, std::size_t> first_of_;
  absl::flat_hash_map<std::uint64_t, std::vector<std::size_t>> by_size_;
};

}  // namespace

std::vector<SegmentUse> segment_use(const Snapshot& snapshot) {
  absl::flat_hash_set<const Extent*> seen;
  absl::flat_hash_map<const Segment*, std::uint64_t> live_bytes;
  for (const auto& partition : snapshot.partitions()) {
    for_each_column(*partition, [&](const Column& column) {
      if (!column.is_stored() || !seen.insert(column.extent()).second) return;
      const Segment* segment = column.extent()->segment().get();
      const std::size_t checksums = segment->path.empty() ? 0 : checksum_blocks(column.bytes());
      live_bytes[segment] +=
          round_up(column.bytes() + checksums * sizeof(std::uint64_t), cache_line_bytes);
    });
  }
  std::vector<SegmentUse> uses;
  for (const auto& [segment, bytes] : live_bytes) uses.push_back({segment, bytes});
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
    const auto& [segment, live_bytes] = uses[i];
    const bool is_purged =
        purges && !segment->path.empty() &&
        (cache_line_bytes + live_bytes < segment->size || !exists(segment->path));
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
