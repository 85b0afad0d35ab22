#include "runtime/storage/directory.hpp"

#include <fcntl.h>
#include <algorithm>
#include <set>
#include <string>

#include "runtime/storage/placement.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view next_name = "manifest.next";
constexpr std::string_view lock_name = "lock";
constexpr std::string_view segment_extension = ".segment";

fs::path segment_path(const fs::path& directory, std::uint64_t id) {
  return directory / fmt::format("{:08}{}", id, segment_extension);
}

fs::path claim(const fs::path& directory) {
  if (fs::exists(directory / manifest_name)) return directory;
  if (fs::create_directories(directory)) sync_directory(directory / "..");
  std::set<fs::path> ours{lock_name, next_name, manifest_name, "lost+found"};
  if (fs::exists(directory / lock_name)) {  // Its creation was cut short.
    ours.insert({log_name, "log-wal", "log-shm", "log-journal"});
  }
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (ours.contains(entry.path().filename())) continue;
    fail(Errc::invalid_argument,
         "{} has no manifest, but holds other files, such as {}. Name a new or empty directory.",
         printable(directory.string()), quote(entry.path().filename().string()));
  }
  return directory;
}

}  // namespace

Manifest read_manifest(const fs::path& directory, std::string_view name) {
  const fs::path path = directory / name;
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

Directory::Directory(const fs::path& path, const Manifest& initial)
    : path_(claim(fs::absolute(path))),  // The process may change its working directory.
      lock_(path_ / lock_name),
      manifest_(fs::exists(path_ / manifest_name) ? read_manifest(path_) : initial) {
  // The last writer may have died before its manifest's name was durable.
  sync_directory(path_);
  if (!fs::exists(path_ / prepared_name)) return;
  prepared_ = read_manifest(path_, prepared_name);
  manifest_.next_segment_id = std::max(manifest_.next_segment_id, prepared_->next_segment_id);
  if (prepared_->snapshot->version() <= manifest_.snapshot->version()) withdraw();
}

void Directory::require_writable() const {
  if (in_doubt_) {
    fail(Errc::io_error, "{} takes no writes after a failed sync. Close it and open it again.",
         printable(path_.string()));
  }
}

std::unique_ptr<SegmentWriter> Directory::begin_segment() {
  require_writable();
  const std::uint64_t id = manifest_.next_segment_id++;
  auto segment = std::make_shared<Segment>(Segment{id, segment_path(path_, id)});
  std::erase_if(unfinished_, [](const auto& each) { return each.second.expired(); });
  unfinished_[segment->path] = segment;
  return make_file_writer(std::move(segment));
}

void Directory::store(std::string_view name, const Manifest& manifest) {
  require_writable();
  for (const auto& use : segment_use(*manifest.snapshot)) unfinished_.erase(use.segment->path);
  try {
    const File next(path_ / next_name, O_WRONLY | O_CREAT | O_TRUNC);
    next.write(encode_manifest(manifest));
    next.sync();
    fs::rename(next.path(), path_ / name);
  } catch (...) {
    remove_unused_segments();  // A retry may need the new segment's space.
    throw;
  }
  sync_names(manifest.snapshot->version());
}

void Directory::sync_names(std::uint64_t version) try {
  sync_directory(path_);
} catch (const Error& error) {
  fail_in_doubt(error, version);
}

void Directory::commit(const SnapshotPtr& snapshot, std::uint64_t format) {
  const Manifest next{snapshot, manifest_.next_segment_id, format};
  // Writing nothing, a full disk cannot stop a bulk write that is logged already.
  if (prepared_ && prepared_->snapshot == snapshot && prepared_->format == format &&
      prepared_->next_segment_id == next.next_segment_id) {
    fs::rename(path_ / prepared_name, path_ / manifest_name);
    prepared_.reset();
    sync_names(snapshot->version());
  } else {
    store(manifest_name, next);
  }
  manifest_ = next;
  if (prepared_ && prepared_->snapshot->version() <= snapshot->version()) withdraw();
  remove_unused_segments();
}

void Directory::prepare(const SnapshotPtr& snapshot, std::uint64_t token) {
  const Manifest next{snapshot, manifest_.next_segment_id, manifest_.format, token};
  store(prepared_name, next);
  prepared_ = next;
}

void Directory::withdraw() {
  fs::remove(path_ / prepared_name);
  sync_directory(path_);  // Before its segment goes.
  prepared_.reset();
  remove_unused_segments();
}

void Directory::fail_in_doubt(const Error& cause, std::uint64_t version) {
  in_doubt_ = true;
  fail(Errc::outcome_unknown,
       "{} The write may or may not last: open the graph again and look for version {}.",
       cause.what(), version);
}

// Whoever still reads an older version has its files mapped, so only their names go.
void Directory::remove_unused_segments() const noexcept try {
  std::set<fs::path> used;
  for (const auto& [path, segment] : unfinished_) {
    if (!segment.expired()) used.insert(path);
  }
  for (const Manifest* manifest : {&manifest_, prepared_ ? &*prepared_ : &manifest_}) {
    for (const auto& use : segment_use(*manifest->snapshot)) used.insert(use.segment->path);
  }
  for (const auto& entry : fs::directory_iterator(path_)) {
    if (entry.path().extension() == segment_extension && !used.contains(entry.path()))
      fs::remove(entry.path());
  }
} catch (...) {  // NOLINT(bugprone-empty-catch): what stays is removed after a later commit.
}

}  // namespace shoal
