#include "runtime/storage/read_graph.hpp"

#include "runtime/storage/directory.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/apply_write.hpp"
#include "runtime/writes/write_batch.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

/// What the log's last row commits, if its writer has not yet made that the manifest.
std::optional<Manifest> read_prepared(const fs::path& directory, const WriteLog::Rows& rows) try {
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

}  // namespace

void require_whole_graph(std::uint32_t servers, const fs::path& directory) {
  if (servers == 1) return;
  fail(Errc::wrong_cluster,
       "{} holds one server's share of a cluster. Start it with `shoal serve`, and name the graph "
       "by its shoal:// address.",
       printable(directory.string()));
}

SnapshotPtr replay(const Manifest& manifest, const WriteLog::Rows& rows, const fs::path& log) {
  SnapshotPtr snapshot = manifest.snapshot;
  WriteBatch batch;
  const auto flush = [&] {
    if (batch.writes() > 0) snapshot = apply_write(*snapshot, batch.joined(), batch.writes());
    batch = {};
  };
  std::uint64_t version = snapshot->version();
  for (auto row = rows.upper_bound(version); row != rows.end(); ++row) {
    const Entry entry =
        manifest.has_records() ? read_entry(row->first, Buffer::copy_of(row->second)) : Entry{};
    if (row->first != ++version || entry.prepared != 0)
      fail_damaged(log, fmt::format("it lacks the write of version {}", version));
    const Write write = manifest.has_records() ? write_of(entry) : decode_write(row->second);
    const bool waits = WriteBatch::accepts(snapshot->schema(), write);
    if (!waits) flush();
    batch.add(write);
    if (!waits || batch.full()) flush();
  }
  flush();
  return snapshot;
}

SnapshotPtr read_graph(const fs::path& directory) {
  const Manifest first = read_manifest(directory);
  if (first.format == 1) return first.snapshot;
  const fs::path log = absolute(directory / log_name);
  WriteLog::Rows rows;
  {
    const WriteLog reader(log, WriteLog::Mode::read);
    if (first.has_records())
      require_whole_graph(read_identity(reader.header()).layout.servers, directory);
    rows = reader.records();
  }
  // In this order, because a writer prepares a bulk write, logs it, makes it the manifest, and only
  // then cuts the log.
  const auto prepared = read_prepared(directory, rows);
  return prepared ? prepared->snapshot : replay(read_manifest(directory), rows, log);
}

}  // namespace shoal
