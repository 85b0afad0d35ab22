#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "runtime/graph/apply_write.hpp"
#include "runtime/graph/write_batch.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/store.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/storage/write_log.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

using Records = std::map<std::uint64_t, std::string>;

/// Applies the records that came after `snapshot`.
SnapshotPtr replay(SnapshotPtr snapshot, const Records& records, const fs::path& log) {
  WriteBatch batch;
  const auto flush = [&] {
    if (batch.writes() > 0) snapshot = apply_write(*snapshot, batch.joined(), batch.writes());
    batch = {};
  };
  std::uint64_t version = snapshot->version();
  for (auto record = records.upper_bound(version); record != records.end(); ++record) {
    if (record->first != ++version) {
      fail_damaged(log, fmt::format("it lacks the write of version {}", version));
    }
    const Write write = decode_write(record->second);
    const bool waits = WriteBatch::accepts(snapshot->schema(), write);
    if (!waits) flush();
    batch.add(write);
    if (!waits || batch.full()) flush();
  }
  flush();
  return snapshot;
}

void require_whole(const Manifest& manifest, const fs::path& directory) {
  if (!is_server_format(manifest.format)) return;
  fail(Errc::wrong_cluster,
       "{} holds one server's share of a cluster. Start it with `shoal serve`, and name the graph "
       "by its shoal:// address.",
       printable(directory.string()));
}

class ReadOnlyDirectory final : public Store {
 public:
  explicit ReadOnlyDirectory(fs::path directory)
      : directory_(std::move(directory)), manifest_(read_manifest(directory_)) {
    require_whole(manifest_, directory_);
  }

  [[nodiscard]] std::uint32_t partitions() const override {
    return manifest_.snapshot->partitioner().count();
  }

  SnapshotPtr latest() override {
    const fs::path log = directory_ / log_name;
    if (manifest_.format == 1) manifest_ = read_manifest(directory_);
    if (manifest_.format == 1) return manifest_.snapshot;
    // The log is read before the manifest that counts: a writer cuts it only after storing one
    // that covers the cut.
    const Records records = WriteLog(log, WriteLog::Mode::read).records();
    manifest_ = read_manifest(directory_);
    return replay(manifest_.snapshot, records, log);
  }

  void require_writable() const override { refuse(); }
  std::unique_ptr<SegmentWriter> begin_segment() override { refuse(); }
  void append(std::uint64_t /*version*/, const Write& /*write*/) override { refuse(); }
  void commit(const SnapshotPtr& /*snapshot*/) override { refuse(); }

 private:
  [[noreturn]] void refuse() const {
    fail(Errc::read_only, "{} was opened read-only.", printable(directory_.string()));
  }

  fs::path directory_;
  Manifest manifest_;
};

class WritableDirectory final : public Store {
 public:
  WritableDirectory(const fs::path& path, std::uint32_t partitions)
      // A new graph starts as an empty one of format 1, and is upgraded like any other.
      : directory_(path, {Snapshot::empty(partitions), 1, 1}),
        log_(directory_.path() / log_name,
             manifest().format == 1 ? WriteLog::Mode::create : WriteLog::Mode::write) {
    require_whole(manifest(), directory_.path());
    if (manifest().format == 1 && !log_.records().empty())
      fail_damaged(directory_.path() / manifest_name, "it is missing, or older than the log");
    // Before anything is logged that an earlier release would misread.
    if (manifest().format != embedded_format) commit(manifest().snapshot);
    directory_.remove_unused_segments();
  }

  [[nodiscard]] std::uint32_t partitions() const override {
    return manifest().snapshot->partitioner().count();
  }

  SnapshotPtr latest() override {
    const Records records = log_.records();
    for (const auto& [version, record] : records) backlog_.add(version, record.size());
    backlog_.cut_through(manifest().snapshot->version());
    return replay(manifest().snapshot, records, directory_.path() / log_name);
  }

  void require_writable() const override { directory_.require_writable(); }
  std::unique_ptr<SegmentWriter> begin_segment() override { return directory_.begin_segment(); }

  void append(std::uint64_t version, const Write& write) override {
    require_writable();
    const std::string record = encode_write(write);
    try {
      log_.append(version, {record});
    } catch (const Error& error) {
      if (error.code() != Errc::outcome_unknown) throw;
      directory_.fail_in_doubt(error, version);
    }
    backlog_.add(version, record.size());
  }

  void commit(const SnapshotPtr& snapshot) override {
    directory_.commit(snapshot, embedded_format);
    if (backlog_.empty()) return;
    backlog_.cut_through(snapshot->version());
    try {
      log_.cut_through(snapshot->version());
    } catch (...) {
      // The version is safe in the manifest, and replay passes over the rows that are left.
      if (current_error().code() == Errc::outcome_unknown) directory_.doubt();
    }
  }

 private:
  [[nodiscard]] const Manifest& manifest() const { return directory_.manifest(); }

  Directory directory_;
  WriteLog log_;
};

}  // namespace

std::unique_ptr<Store> open_directory(const fs::path& directory, std::uint32_t partitions) {
  return std::make_unique<WritableDirectory>(directory, partitions);
}

std::unique_ptr<Store> open_directory_read_only(const fs::path& directory) {
  return std::make_unique<ReadOnlyDirectory>(fs::absolute(directory));
}

}  // namespace shoal
