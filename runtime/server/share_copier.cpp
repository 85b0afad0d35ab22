#include "runtime/server/share_copier.hpp"

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/cluster/tag_calls.hpp"
#include "runtime/storage/placement.hpp"

namespace shoal {

SnapshotPtr copy_share(const ServerContext& server, std::uint64_t version, SegmentWriter& writer,
                       Control& control) {
  Link& link = *server.link;
  if (link.layout().replicas == 1) {
    fail(Errc::unavailable,
         "No other server holds them. Restore its directory, or start a new cluster and load the "
         "graph again.");
  }
  const auto pin = pin_version(link, version);
  Snapshot::Partitions partitions(link.layout().partitions, std::make_shared<Partition>());
  Schema schema;
  for (const std::uint32_t number : link.layout().held_by(server.rank)) {
    const SnapshotPtr fetched = fetch_partition(link, version, number, control);
    schema = fetched->schema();
    partitions[number] = copy_columns(*fetched->partitions()[0], writer, control);
  }
  writer.finish();
  return std::make_shared<Snapshot>(version, std::move(schema), std::move(partitions));
}

TagCopier::TagCopier(ServerContext& server, Store& store, std::function<void()> on_work_ended)
    : server_(server),
      store_(store),
      is_done_(server.link->layout().replicas == 1),
      work_(std::move(on_work_ended)) {}

void TagCopier::try_again() {
  if (is_done_ || work_.is_started()) return;
  const auto copy = [this, writer = std::shared_ptr(store_.begin_segment())](Control& control) {
    const TagVersions own = server_.versions.tags();
    for (const auto& [name, version] : tags_of_all_servers(*server_.link, control)) {
      if (own.contains(name)) continue;
      name_ = name;
      try {
        return copy_share(server_, version, *writer, control);
      } catch (const Error& error) {
        // Only part of the cluster has it, because making or removing it failed.
        if (error.code() != Errc::version_expired) throw;
      }
    }
    return SnapshotPtr();
  };
  work_.start(copy, server_.work);
}

void TagCopier::collect() try {
  if (!work_.has_ended()) return;
  const SnapshotPtr copied = work_.take();
  is_done_ = !copied;
  if (is_done_) return;
  if (!store_.tags().contains(name_)) store_.tag(name_, copied);
  server_.versions.set_tags(store_.tags());
  server_.log(LogLevel::info,
              fmt::format("Copied the tag {} from the other replicas", quote(name_)));
  try_again();
} catch (const Error& error) {
  server_.log(LogLevel::debug, "Cannot compare its tags yet. " + error.describe());
}

}  // namespace shoal
