#include "runtime/replication/server_store.hpp"

#include "runtime/cluster/status_codec.hpp"
#include "runtime/replication/protocol_codec.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t unborn = 0;  // The format of a directory that has no manifest yet.

WriteLog::Mode log_mode(const Directory& directory) {
  const std::uint64_t format = directory.manifest().format;
  if (format != unborn && !is_server_format(format)) {
    fail(Errc::wrong_cluster,
         "{} holds an embedded graph, not a server's share. Give the server a new directory, and "
         "copy the graph into the cluster with `shoal restore`.",
         printable(directory.path().string()));
  }
  return format == unborn ? WriteLog::Mode::create : WriteLog::Mode::write;
}

}  // namespace

ServerStore::ServerStore(const std::filesystem::path& path, const ClusterLayout& layout,
                         std::uint32_t rank)
    : layout_(layout),
      rank_(rank),
      directory_(path, {Snapshot::empty(layout.partitions), 1, unborn}),
      log_(directory_.path() / log_name, log_mode(directory_)) {
  if (directory_.manifest().format == unborn) {
    if (!log_.records(1, WriteLog::no_limit, 0).empty()) {
      fail_damaged(directory_.path() / manifest_name, "it is missing");
    }
    save({});
    commit(directory_.manifest().snapshot);
  }
  Message<wire::Identity>::from_bytes(log_.header()).read([&](wire::Identity::Reader in) {
    const ClusterLayout stored = read_layout(in.getLayout());
    if (stored == layout && in.getRank() == rank) return;
    fail(Errc::wrong_cluster,
         "{} belongs to rank {} with {}, not to rank {} with {}. Start it as it was made; to "
         "resize a cluster, back it up and restore it into a new one.",
         printable(directory_.path().string()), in.getRank(), stored.to_string(), rank,
         layout.to_string());
  });
  // Before anything is logged that an earlier release would misread.
  if (directory_.manifest().format != server_format) commit(directory_.manifest().snapshot);
  directory_.remove_unused_segments();
}

void ServerStore::commit(const SnapshotPtr& snapshot) {
  directory_.commit(snapshot, server_format);
  backlog_.cut_through(snapshot->version());
}

StoredReplica ServerStore::load() const {
  StoredReplica stored;
  stored.membership = Message<wire::Identity>::from_bytes(log_.header()).read([](auto in) {
    return Membership{in.getCluster(), in.getTerm(), in.getCommit()};
  });
  stored.checkpoint = directory_.manifest().snapshot->version();
  if (const auto& prepared = directory_.prepared())
    stored.prepared = {prepared->token, prepared->snapshot->version()};
  for (std::uint64_t next = 1;;) {
    const auto records = log_.records(next, WriteLog::no_limit, std::uint64_t{16} << 20);
    if (records.empty()) return stored;
    for (const auto& [version, record] : records) {
      if (version > next) stored.log.clear();  // A cut failed, before a copy of a later version.
      const std::uint64_t due = std::max(next, stored.checkpoint + 1);
      const EntryHeader header = read_entry(version, Buffer::copy_of(record));
      if (version > due && !header.restores) {
        fail_damaged(directory_.path() / log_name, fmt::format("it lacks version {}", due));
      }
      stored.log.push_back(header);
      next = version + 1;
    }
  }
}

void ServerStore::save(const Membership& membership) {
  const auto identity = Message<wire::Identity>::build([&](wire::Identity::Builder out) {
    write_layout(layout_, out.initLayout());
    out.setRank(rank_);
    out.setCluster(membership.cluster);
    out.setTerm(membership.term);
    out.setCommit(membership.commit);
  });
  log_.set_header(identity.bytes());
}

}  // namespace shoal
