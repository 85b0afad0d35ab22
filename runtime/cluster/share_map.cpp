#include "runtime/cluster/share_map.hpp"

#include <sys/stat.h>

#include "runtime/core/file.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/storage/directory.hpp"

namespace shoal {
namespace {

std::uint64_t unstored_bytes(const Snapshot& share) {
  std::uint64_t bytes = 0;
  for (const auto& partition : share.partitions()) {
    for_each_column(*partition, [&](const Column& column) {
      if (!column.is_stored()) bytes += round_up(column.bytes(), sizeof(std::uint64_t));
    });
  }
  return bytes;
}

/// The manifest, and a segment 0 of `bytes` with the columns that are in no other.
Columns with_unstored_columns(const Snapshot& share, std::uint64_t bytes) {
  const Buffer memory = Buffer::allocate(bytes);
  const auto segment = std::make_shared<Segment>();
  Snapshot::Partitions partitions;
  for (const auto& partition : share.partitions()) {
    const auto move = [&](const TableId& /*id*/, Column& column) {
      if (column.is_stored()) return;
      const auto place =
          memory.as<char>().subspan(segment->size, round_up(column.bytes(), sizeof(std::uint64_t)));
      std::fill(std::ranges::copy(column.all<char>(), place.begin()).out, place.end(), 0);
      column = column_in(segment, segment->size, column.bytes());
      segment->size += place.size();
    };
    partitions.push_back(std::make_shared<Partition>(with_columns(*partition, move)));
  }
  const auto moved =
      std::make_shared<Snapshot>(share.version(), share.schema(), std::move(partitions));
  return {Buffer::copy_of(encode_manifest({moved})), memory};
}

}  // namespace

Reply describe_share(const Snapshot& share, const std::filesystem::path& directory,
                     std::uint64_t run, wire::MapRequest::Reader request) {
  if (boot_id().empty() || to_string(request.getBootId()) != boot_id()) return done_reply();
  struct stat status{};
  if (stat(directory.c_str(), &status) != 0) fail_with_errno("examine", directory);
  const std::uint64_t bytes = unstored_bytes(share);
  const auto fill = [&](wire::Reply::Builder reply) {
    auto out = reply.initMap();
    out.setDirectory(to_data(directory.native()));
    out.setDevice(status.st_dev);
    out.setInode(status.st_ino);
    out.setRun(run);
    out.setBytes(bytes);
  };
  const bool fits = bytes <= std::min<std::uint64_t>(request.getBytesMax(), answer_bytes_max);
  return make_reply(fill, fits ? with_unstored_columns(share, bytes) : Columns());
}

SnapshotPtr SegmentMaps::open(const Reply& reply) {
  return reply.message.read([&](wire::Reply::Reader root) -> SnapshotPtr {
    const auto in = root.getMap();
    const std::filesystem::path directory(
        std::string(in.getDirectory().begin(), in.getDirectory().end()));
    struct stat status{};
    if (stat(directory.c_str(), &status) != 0 || status.st_dev != in.getDevice() ||
        status.st_ino != in.getInode()) {
      return nullptr;
    }
    const Buffer& memory = reply.columns.at(1);
    const std::scoped_lock lock(mutex_);
    const auto map = [&](const Segment& listed) -> std::shared_ptr<const Segment> {
      const std::uint64_t id = listed.id;
      if (id == 0)
        return std::make_shared<Segment>(
            Segment{.size = memory.size(), .bytes = memory.read_only()});
      const auto known = segments_.find({in.getRun(), id});
      if (known != segments_.end()) return known->second.segment;
      const auto path = segment_path(directory, id);
      if (!is_regular_file(path)) fail(Errc::not_found, "{} is gone.", printable(path.string()));
      return (segments_[{in.getRun(), id}] = {open_segment(path, listed), {}}).segment;
    };
    const auto column_of = [&](const std::shared_ptr<const Segment>& segment, std::uint64_t offset,
                               std::uint64_t bytes) {
      expect_of_reply(bytes <= segment->size && offset <= segment->size - bytes);
      if (segment->id == 0) return column_in(segment, offset, bytes);
      Column& known = segments_.at({in.getRun(), segment->id}).columns[{offset, bytes}];
      return known.empty() ? known = column_in(segment, offset, bytes) : known;
    };
    try {
      return decode_manifest(reply.columns[0].chars(), "A server's manifest", map, column_of)
          .snapshot;
    } catch (const Error& error) {
      if (error.code() != Errc::io_error && error.code() != Errc::out_of_memory) throw;
      return nullptr;  // They are another user's, or there is no room to map them.
    }
  });
}

void SegmentMaps::clear() {
  const std::scoped_lock lock(mutex_);
  segments_.clear();
}

bool SegmentMaps::drop_dead() {
  const std::scoped_lock lock(mutex_);
  return std::erase_if(segments_,
                       [](const auto& each) { return each.second.segment->is_damaged(); }) > 0;
}

}  // namespace shoal
