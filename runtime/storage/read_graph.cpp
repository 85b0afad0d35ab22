#include "runtime/storage/read_graph.hpp"

#include <fcntl.h>

#include "runtime/storage/directory.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/sqlite_log.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/apply_write.hpp"
#include "runtime/writes/write_batch.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

/// What the log's last row commits, if its writer has not yet made that the manifest.
std::optional<Manifest> read_prepared(const fs::path& directory, const LogRows& rows) try {
  if (rows.empty() || !exists(directory / prepared_name)) return std::nullopt;
  Manifest prepared = read_manifest(directory, prepared_name);
  const auto& [version, record] = *rows.rbegin();
  const bool is_committed = prepared.snapshot->version() == version &&
                            read_entry(version, Buffer::copy_of(record)).prepared == prepared.token;
  return is_committed ? std::optional(std::move(prepared)) : std::nullopt;
} catch (const Error& error) {
  if (error.code() != Errc::not_found) throw;
  return std::nullopt;
}

/// It has the checksum of the rest.
std::string manifest_header(const fs::path& directory) {
  std::string header(manifest_header_bytes, '\0');
  if (exists(directory / manifest_name))
    std::ignore = File(directory / manifest_name, O_RDONLY).read(header);
  return header;
}

SnapshotPtr read_earlier_format(const Manifest& manifest, const fs::path& directory) {
  if (manifest.format == 1) return manifest.snapshot;
  LogRows rows = read_sqlite_log(directory);
  if (manifest.has_records())
    require_whole_graph(read_identity(take_identity(rows, directory)).layout.servers, directory);
  const auto prepared = read_prepared(directory, rows);
  return prepared ? prepared->snapshot
                  : replay(manifest.snapshot, rows, manifest.has_records(), directory);
}

}  // namespace

void require_whole_graph(std::uint32_t servers, const fs::path& directory) {
  if (servers == 1) return;
  fail(Errc::wrong_cluster,
       "{} holds one server's share of a cluster. Start it with `shoal serve`, and name the graph "
       "by its shoal:// address.",
       printable(directory.string()));
}

SnapshotPtr replay(SnapshotPtr snapshot, const LogRows& rows, bool are_records,
                   const fs::path& directory) {
  WriteBatch batch;
  const auto flush = [&] {
    if (batch.writes() > 0) snapshot = apply_write(*snapshot, batch.joined(), batch.writes());
    batch = {};
  };
  std::uint64_t version = snapshot->version();
  for (auto row = rows.upper_bound(version); row != rows.end(); ++row) {
    const Entry entry =
        are_records ? read_entry(row->first, Buffer::copy_of(row->second)) : Entry{};
    if (row->first != ++version || entry.prepared != 0)
      fail_damaged(directory, fmt::format("its log lacks the write of version {}", version));
    const Write write = are_records ? write_of(entry) : decode_write(row->second);
    const bool waits = WriteBatch::accepts(snapshot->schema(), write);
    if (!waits) flush();
    batch.add(write);
    if (!waits || batch.full()) flush();
  }
  flush();
  return snapshot;
}

// Both read the log, a prepared version and the manifest in this order, because a writer prepares a
// bulk write, logs it, makes it the manifest, and only then cuts the log.

SnapshotPtr DirectoryReader::catch_up(WriteLog& log) {
  log.catch_up();
  const LogRows rows = log.records(snapshot_->version() + 1);
  if (read_prepared(directory_, rows) || manifest_header(directory_) != manifest_header_)
    return nullptr;
  return replay(snapshot_, rows, true, directory_);
}

SnapshotPtr DirectoryReader::open() {
  log_.reset();
  manifest_header_ = manifest_header(directory_);
  if (format_in(manifest_header_) < first_format_with_log_files)
    return read_earlier_format(read_manifest(directory_), directory_);
  WriteLog log(directory_, WriteLog::Mode::read);
  require_whole_graph(read_identity(log.identity()).layout.servers, directory_);
  if (const auto prepared = read_prepared(directory_, log.records(log.last())))
    return prepared->snapshot;
  const SnapshotPtr checkpoint = read_manifest(directory_).snapshot;
  log.require_whole(checkpoint->version());
  SnapshotPtr newest = replay(checkpoint, log.records(checkpoint->version() + 1), true, directory_);
  log_ = std::move(log);
  return newest;
}

SnapshotPtr DirectoryReader::refresh() {
  const SnapshotPtr next = log_ ? catch_up(*log_) : nullptr;
  return snapshot_ = next ? next : open();
}

}  // namespace shoal
