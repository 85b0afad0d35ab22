#include <fcntl.h>

#include <set>

#include "runtime/storage/file.hpp"
#include "runtime/storage/manifest.hpp"
#include "runtime/storage/placement.hpp"
#include "runtime/storage/store.hpp"
#include "runtime/storage/writer_lock.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view manifest_name = "manifest";
constexpr std::string_view next_manifest_name = "manifest.next";
constexpr std::string_view lock_name = "lock";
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
        fail(Errc::damaged, "{} Restore the directory from a copy, or load the graph again.",
             error.what());
      }
    }
  }
}

/// Creates the directory if need be, and refuses one that holds anything but a graph.
fs::path prepare(const fs::path& directory) {
  if (fs::exists(directory / manifest_name)) return directory;
  if (fs::create_directories(directory)) sync_directory(directory / "..");
  for (const auto& entry : fs::directory_iterator(directory)) {
    const fs::path name = entry.path().filename();
    if (name == lock_name || name == next_manifest_name || name == manifest_name ||
        name == "lost+found") {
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

  SnapshotPtr latest() override { return read_manifest(directory_).snapshot; }
  std::unique_ptr<SegmentWriter> begin_segment() override { refuse(); }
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
      : directory_(prepare(directory)), lock_(directory_ / lock_name) {
    if (fs::exists(directory_ / manifest_name)) {
      manifest_ = read_manifest(directory_);
      // The last writer may have died before its manifest's name was durable.
      sync_directory(directory_);
      remove_unused_segments();
    } else {
      commit(Snapshot::empty(partitions));
    }
  }

  SnapshotPtr latest() override { return manifest_.snapshot; }

  std::unique_ptr<SegmentWriter> begin_segment() override {
    if (in_doubt_) {
      fail(Errc::io_error, "{} takes no writes after a failed sync. Close it and open it again.",
           printable(directory_.string()));
    }
    const std::uint64_t id = manifest_.next_segment_id++;
    return make_file_writer(segment_path(directory_, id), id);
  }

  void commit(const SnapshotPtr& snapshot) override {
    const File next(directory_ / next_manifest_name, O_WRONLY | O_CREAT | O_TRUNC);
    next.write(encode_manifest({snapshot, manifest_.next_segment_id}));
    next.sync();
    fs::rename(next.path(), directory_ / manifest_name);
    try {
      sync_directory(directory_);
    } catch (const Error& error) {
      in_doubt_ = true;
      fail(Errc::outcome_unknown,
           "{} The write may or may not last: open the graph again and look for version {}.",
           error.what(), snapshot->version());
    }
    manifest_.snapshot = snapshot;
    remove_unused_segments();
  }

 private:
  // Whoever still reads an older version has its files mapped, so only their names go.
  void remove_unused_segments() const {
    std::set<fs::path> used;
    for (const auto& use : segment_use(*manifest_.snapshot)) used.insert(use.segment->path);
    std::error_code ignored;  // What stays is removed after a later write.
    for (const auto& entry : fs::directory_iterator(directory_, ignored)) {
      if (entry.path().extension() == segment_extension && !used.contains(entry.path())) {
        fs::remove(entry.path(), ignored);
      }
    }
  }

  fs::path directory_;
  WriterLock lock_;
  Manifest manifest_;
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
