#include "runtime/storage/directory.hpp"

#include <fcntl.h>
#include <algorithm>
#include <set>
#include <string>

#include "runtime/storage/placement.hpp"
#include "runtime/storage/write_log.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view next_name = "manifest.next";
constexpr std::string_view lock_name = "lock";
constexpr std::string_view segment_extension = ".segment";
constexpr std::string_view tag_extension = ".tag";

fs::path claim(const fs::path& directory) {
  if (fs::exists(directory / manifest_name)) return directory;
  if (fs::create_directories(directory)) sync_directory(directory / "..");
  const std::set<fs::path> ours{lock_name, "lock.turn", next_name, manifest_name, "lost+found"};
  const bool was_begun = fs::exists(directory / lock_name);  // Its creation was cut short.
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (ours.contains(entry.path().filename()) || (was_begun && WriteLog::is_head_file(entry)))
      continue;
    fail(Errc::invalid_argument,
         "{} has no manifest, but holds other files, such as {}. Name a new or empty directory.",
         printable(directory.string()), quote(entry.path().filename().string()));
  }
  return directory;
}

}  // namespace

fs::path segment_path(const fs::path& directory, std::uint64_t id) {
  return directory / fmt::format("{:08}{}", id, segment_extension);
}

Manifest read_manifest(const fs::path& directory, std::string_view name) {
  const fs::path path = directory / name;
  if (!fs::exists(path)) {
    fail(Errc::not_found, "{} {}. `shoal load` creates a graph.", printable(directory.string()),
         fs::exists(directory) ? "holds no graph" : "does not exist");
  }
  for (;;) {
    const std::string bytes = File(path, O_RDONLY).read_all();
    try {
      return decode_manifest(bytes, path, [&](const Segment& listed) {
        return open_segment(segment_path(directory, listed.id), listed);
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

std::map<std::string, TagFile> read_tags(const fs::path& directory) {
  std::map<std::string, TagFile> tags;
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (entry.path().extension() != tag_extension) continue;
    try {
      const Manifest manifest = read_manifest(directory, entry.path().filename().string());
      tags[manifest.tag] = {entry.path(), manifest.snapshot, manifest.next_segment_id};
    } catch (const Error& error) {
      if (!exists(entry.path())) continue;
      fail(error.code(), "{} To do without that tag, delete {}.", error.what(),
           printable(entry.path().string()));
    }
  }
  return tags;
}

Directory::Directory(const fs::path& path, const Manifest& initial)
    : path_(claim(fs::absolute(path))),  // The process may change its working directory.
      lock_(path_ / lock_name),
      manifest_(fs::exists(path_ / manifest_name) ? read_manifest(path_) : initial),
      tags_(read_tags(path_)) {
  // The last writer may have died before its manifest's name was durable.
  sync_directory(path_);
  find_tagged_segments();
  for (const auto& [name, tag] : tags_)
    manifest_.next_segment_id = std::max(manifest_.next_segment_id, tag.next_segment_id);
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
    rename_file(next.path(), path_ / name);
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

void Directory::commit(const SnapshotPtr& snapshot) {
  const Manifest next{snapshot, manifest_.next_segment_id};
  // Writing nothing, a full disk cannot stop a bulk write that is logged already.
  if (prepared_ && prepared_->snapshot == snapshot && prepared_->format == next.format &&
      prepared_->next_segment_id == next.next_segment_id) {
    rename_file(path_ / prepared_name, path_ / manifest_name);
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
  remove_file(path_ / prepared_name);
  sync_directory(path_);  // Before its segment goes.
  prepared_.reset();
  remove_unused_segments();
}

void Directory::retain(const SnapshotPtr& snapshot) {
  retained_segments_.clear();
  if (!snapshot) return remove_unused_segments();
  for (const auto& use : segment_use(*snapshot)) retained_segments_.insert(use.segment->path);
}

void Directory::tag(const std::string& name, const SnapshotPtr& snapshot) {
  for (const auto& use : segment_use(*snapshot)) {
    if (exists(use.segment->path)) continue;
    fail(Errc::version_expired,
         "Version {} lost a segment while it was being tagged. Tag it again.", snapshot->version());
  }
  const std::string file = tags_.contains(name)
                               ? tags_[name].path.filename().string()
                               : fmt::format("{:08}{}", manifest_.next_segment_id++, tag_extension);
  store(file, {.snapshot = snapshot, .next_segment_id = manifest_.next_segment_id, .tag = name});
  tags_[name] = {path_ / file, snapshot, manifest_.next_segment_id};
  find_tagged_segments();
  remove_unused_segments();
}

void Directory::untag(const std::string& name) {
  require_writable();
  if (!tags_.contains(name)) return;
  remove_file(tags_[name].path);
  sync_directory(path_);  // Before its segments go.
  tags_.erase(name);
  find_tagged_segments();
  remove_unused_segments();
}

void Directory::find_tagged_segments() {
  tagged_segments_.clear();
  for (const auto& [name, tag] : tags_) {
    for (const auto& use : segment_use(*tag.snapshot)) tagged_segments_.insert(use.segment->path);
  }
}

void Directory::fail_in_doubt(const Error& cause, std::uint64_t version) {
  in_doubt_ = true;
  fail(Errc::outcome_unknown,
       "{} The write may or may not last: open the graph again and look for version {}.",
       cause.what(), version);
}

// Whoever still reads an older version has its files mapped, so only their names go.
void Directory::remove_unused_segments() const noexcept try {
  if (in_doubt_) return;  // A manifest that it does not know of may have lasted.
  std::set<fs::path> used = tagged_segments_;
  used.insert(retained_segments_.begin(), retained_segments_.end());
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
