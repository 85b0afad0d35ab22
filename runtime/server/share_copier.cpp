#include "runtime/server/share_copier.hpp"

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/cluster/tag_calls.hpp"
#include "runtime/storage/placement.hpp"

namespace shoal {

SnapshotPtr copy_share(Link& link, std::uint64_t version, std::span<const std::uint32_t> numbers,
                       SegmentWriter& writer, Control& control) {
  if (link.layout().replicas == 1 && !numbers.empty()) {
    fail(Errc::unavailable,
         "No other server holds them. Restore its directory, or start a new cluster and load the "
         "graph again.");
  }
  const auto pin = pin_version(link, version);
  Snapshot::Partitions partitions(link.layout().partitions, Partition::absent());
  Schema schema = numbers.empty() ? *tagged_head(link, version, control).schema : Schema();
  for (const std::uint32_t number : numbers) {
    const SnapshotPtr fetched = fetch_partition(link, version, number, control);
    schema = fetched->schema();
    partitions[number] = copy_columns(*fetched->partitions()[0], writer, control);
  }
  writer.finish();
  return std::make_shared<Snapshot>(version, std::move(schema), std::move(partitions));
}

}  // namespace shoal
