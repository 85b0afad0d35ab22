#include <fcntl.h>

#include <set>

#include "runtime/graph/apply_write.hpp"
#include "runtime/storage/file.hpp"
#include "runtime/storage/manifest.hpp"
#include "runtime/storage/placement.hpp"
#include "runtime/storage/store.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/storage/write_log.hpp"
#include "runtime/storage/writer_lock.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view manifest_name = "manifest";
constexpr std::string_view next_manifest_name = "manifest.next";
constexpr std::string_view lock_name = "lock";
constexpr std::string_view log_name = "log";
constexpr std::string_view segment_extension = ".segment";

fs::path segment_path(const fs::path& directory, std::uint64_t id) {
  return directory / fmt::format("{:08}{}", id, segment_extension);
}

Manifest read_manifest(const fs::path& directory) {
  const fs::path path = directory / manifest_name;
  if (!fs::exists(path)) {
    fail(Errc::not_found, "{} {}. `shoal load` creates a graph.", printable(directory.string()),
         fs::exists(directory) ? "holds no graph" : "does not exist");
  }
  for (;;) {
    const std::string bytes = File(path, O_RDONLY).read_all();
    try {
      return decode_manifest(bytes, path, [&](std::uint64_t id, std::uint64_t size) {
        return open_segment(segment_path(directory, id), id, size);
      });
    } catch (const Error& error) {
      if (error.code() != Errc::not_found) throw;
      // A writer removes a segment only after replacing the manifest that names it.
      if (File(path, O_RDONLY).read_all() == bytes) {
        fail_damaged(directory, fmt::format("a segment is missing ({})", error.what()));
      }
    }
  }
}

using Records = std::map<std::uint64_t, std::string>;

/// Applies the records that came after `snapshot`.
SnapshotPtr replay(SnapshotPtr snapshot, const Records& records, const fs::path& log) {
  for (auto record = records.upper_bound(snapshot->version()); record != records.end(); ++record) {
    if (record->first != snapshot->version() + 1) {
      fail_damaged(log, fmt::format("it lacks the write of version {}", snapshot->version() + 1));
    }
    snapshot = apply_write(*snapshot, decode_write(record->second));
  }
  return snapshot;
}

/// Creates the directory if need be, and refuses one that holds anything but a graph.
fs::path prepare(const fs::path& directory) {
  if (fs::exists(directory / manifest_name)) return directory;
  if (fs::create_directories(directory)) sync_directory(directory / "..");
  const bool is_unfinished = fs::exists(directory / lock_name);
  for (const auto& entry : fs::directory_iterator(directory)) {
    const fs::path name = entry.path().filename();
    if (name == lock_name || name == next_manifest_name || name == manifest_name ||
        name == "lost+found" || (is_unfinished && name.string().starts_with(log_name))) {
      continue;
    }
    fail(Errc::invalid_argument,
         "{} has no manifest, but holds other files, such as {}. Name a new or empty directory.",
         printable(directory.string()), quote(name.string()));
  }
  return directory;
}

class ReadOnlyDirectory final : public Store {
 public:
  explicit ReadOnlyDirectory(fs::path directory) : directory_(std::move(directory)) {}

  SnapshotPtr latest() override {
    const fs::path log = directory_ / log_name;
    // The log is read before the manifest that counts: a writer cuts it only after storing one
    // that covers the cut.
    const Manifest first = read_manifest(directory_);
    if (first.format == 1) return first.snapshot;
    const Records records = WriteLog(log, WriteLog::Mode::read).records();
    return replay(read_manifest(directory_).snapshot, records, log);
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
};

class WritableDirectory final : public Store {
 public:
  WritableDirectory(const fs::path& directory, std::uint32_t partitions)
      : directory_(prepare(directory)),
        lock_(directory_ / lock_name),
        // A new graph starts as an empty one of format 1, and is upgraded like any other.
        manifest_(fs::exists(directory_ / manifest_name)
                      ? read_manifest(directory_)
                      : Manifest{Snapshot::empty(partitions), 1, 1}),
        log_(directory_ / log_name,
             manifest_.format == 1 ? WriteLog::Mode::create : WriteLog::Mode::write) {
    // The last writer may have died before its manifest's name was durable.
    sync_directory(directory_);
    if (manifest_.format == 1) {
      if (!log_.records().empty())
        fail_damaged(directory_ / manifest_name, "it is missing, or older than the log");
      commit(manifest_.snapshot);
    }
    remove_unused_segments();
  }

  SnapshotPtr latest() override {
    const Records records = log_.records();
    for (const auto& [version, record] : records) backlog_.add(version, record.size());
    backlog_.cut_through(manifest_.snapshot->version());
    return replay(manifest_.snapshot, records, directory_ / log_name);
  }

  void require_writable() const override {
    if (in_doubt_) {
      fail(Errc::io_error, "{} takes no writes after a failed sync. Close it and open it again.",
           printable(directory_.string()));
    }
  }

  std::unique_ptr<SegmentWriter> begin_segment() override {
    require_writable();
    const std::uint64_t id = manifest_.next_segment_id++;
    return make_file_writer(segment_path(directory_, id), id);
  }

  void append(std::uint64_t version, const Write& write) override {
    require_writable();
    const std::string record = encode_write(write);
    try {
      log_.append(version, record);
    } catch (const Error& error) {
      if (error.code() != Errc::outcome_unknown) throw;
      fail_in_doubt(error, version);
    }
    backlog_.add(version, record.size());
  }

  void commit(const SnapshotPtr& snapshot) override {
    require_writable();
    try {
      const File next(directory_ / next_manifest_name, O_WRONLY | O_CREAT | O_TRUNC);
      next.write(encode_manifest({snapshot, manifest_.next_segment_id}));
      next.sync();
      fs::rename(next.path(), directory_ / manifest_name);
    } catch (...) {
      remove_unused_segments();  // A retry may need the new segment's space.
      throw;
    }
    try {
      sync_directory(directory_);
    } catch (const Error& error) {
      fail_in_doubt(error, snapshot->version());
    }
    manifest_.snapshot = snapshot;
    remove_unused_segments();
    if (backlog_.empty()) return;
    backlog_.cut_through(snapshot->version());
    try {
      log_.cut_through(snapshot->version());
    } catch (...) {
      // The version is safe in the manifest, and replay passes over the rows that are left.
      in_doubt_ = current_error().code() == Errc::outcome_unknown;
    }
  }

 private:
  [[noreturn]] void fail_in_doubt(const Error& cause, std::uint64_t version) {
    in_doubt_ = true;
    fail(Errc::outcome_unknown,
         "{} The write may or may not last: open the graph again and look for version {}.",
         cause.what(), version);
  }

  // Whoever still reads an older version has its files mapped, so only their names go.
  bool remove_unused_segments() const noexcept try {
    std::set<fs::path> used;
    for (const auto& use : segment_use(*manifest_.snapshot)) used.insert(use.segment->path);
    for (const auto& entry : fs::directory_iterator(directory_)) {
      if (entry.path().extension() == segment_extension && !used.contains(entry.path()))
        fs::remove(entry.path());
    }
    return true;
  } catch (...) {
    return false;  // What stays is removed after a later commit.
  }

  fs::path directory_;
  WriterLock lock_;
  Manifest manifest_;
  WriteLog log_;
  bool in_doubt_ = false;
};

}  // namespace

// Paths are made absolute because the process may change its working directory.

std::unique_ptr<Store> open_directory(const fs::path& directory, std::uint32_t partitions) {
  return std::make_unique<WritableDirectory>(fs::absolute(directory), partitions);
}

std::unique_ptr<Store> open_directory_read_only(const fs::path& directory) {
  return std::make_unique<ReadOnlyDirectory>(fs::absolute(directory));
}

}  // namespace shoal
