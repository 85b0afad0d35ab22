#include "runtime/storage/compaction.hpp"

#include "runtime/graph/merge.hpp"

namespace shoal {

double Backlog::pressure(const Snapshot& current) const {
  constexpr double writes_max = 1000;
  std::uint64_t logged_bytes = 0;
  for (const auto& [version, bytes] : bytes_by_version_) logged_bytes += bytes;
  std::uint64_t in_memory = 0;
  std::uint64_t in_base = 0;
  for (const auto& partition : current.partitions()) {
    for (const Layer* layer : partition->layers()) in_memory += unstored_bytes(*layer);
    for_each_column(*partition, [&](const Column& column) { in_base += column.bytes(); });
  }
  const std::uint64_t budget = std::clamp(in_base / 4, 8 * mebibyte, 256 * mebibyte);
  return std::max(
      static_cast<double>(bytes_by_version_.size()) / writes_max,
      static_cast<double>(std::max(in_memory, logged_bytes)) / static_cast<double>(budget));
}

std::shared_ptr<const Partition> NewSegment::take(const Partition& partition, const Schema& schema,
                                                  const Partitioner& partitioner,
                                                  Control& control) const {
  control.checkpoint();
  auto flat = std::make_shared<Partition>(flatten(partition, schema, partitioner));
  store_columns(*flat, retired, writer, control);
  return flat;
}

SnapshotPtr compact(const Snapshot& snapshot, SegmentWriter& writer) {
  CoreBudget cores(1);
  Control control;
  return compact(snapshot, writer, cores, control);
}

SnapshotPtr compact(const Snapshot& snapshot, SegmentWriter& writer, CoreBudget& cores,
                    Control& control) {
  const NewSegment segment{writer, segments_to_retire(snapshot)};
  Snapshot::Partitions partitions;
  for (const auto& partition : snapshot.partitions()) {
    const std::scoped_lock core(cores);
    partitions.push_back(
        segment.take(*partition, snapshot.schema(), snapshot.partitioner(), control));
  }
  writer.finish();
  return std::make_shared<Snapshot>(snapshot.version(), snapshot.schema(), std::move(partitions));
}

SnapshotPtr rebase(const Snapshot& current, const Snapshot& source, const Snapshot& compacted) {
  Snapshot::Partitions partitions;
  for (std::size_t number = 0; number < current.partitions().size(); ++number) {
    auto partition = std::make_shared<Partition>(*compacted.partitions()[number]);
    partition->fit(current.schema());
    const auto newer = std::span(current.partitions()[number]->overlays)
                           .subspan(source.partitions()[number]->overlays.size());
    partition->overlays.assign(newer.begin(), newer.end());
    partitions.push_back(std::move(partition));
  }
  return std::make_shared<Snapshot>(current.version(), current.schema(), std::move(partitions));
}

}  // namespace shoal
