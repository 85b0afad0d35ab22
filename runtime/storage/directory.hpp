#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include <map>
#include <set>
#include "runtime/storage/manifest.hpp"
#include "runtime/storage/segment_writer.hpp"
#include "runtime/storage/writer_lock.hpp"

namespace shoal {

inline constexpr std::string_view manifest_name = "manifest";
inline constexpr std::string_view prepared_name = "manifest.prepared";

[[nodiscard]] std::filesystem::path segment_path(const std::filesystem::path& directory,
                                                 std::uint64_t id);

/// Reads a manifest of `directory`, and maps its segments. Works beside a writer.
[[nodiscard]] Manifest read_manifest(const std::filesystem::path& directory,
                                     std::string_view name = manifest_name);

struct TagFile {
  std::filesystem::path path;
  SnapshotPtr snapshot;
  std::uint64_t next_segment_id = 0;
};

/// By name. Works beside a writer.
[[nodiscard]] std::map<std::string, TagFile> read_tags(const std::filesystem::path& directory);

/// The manifests and the segments of a graph directory, under the writer's lock.
class Directory {
 public:
  /// Creates a missing directory, and refuses one that holds anything but a graph. Until the first
  /// commit, a new one has `initial` for its manifest.
  Directory(const std::filesystem::path& path, const Manifest& initial);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

  void require_writable() const;
  [[nodiscard]] std::unique_ptr<SegmentWriter> begin_segment();

  /// Replaces the manifest, atomically and durably, and removes the segments that it frees.
  void commit(const SnapshotPtr& snapshot);

  /// Durably keeps a version beside the manifest, under a token, until commit() or withdraw().
  void prepare(const SnapshotPtr& snapshot, std::uint64_t token);
  void withdraw();
  [[nodiscard]] const std::optional<Manifest>& prepared() const { return prepared_; }

  /// See Store::retain.
  void retain(const SnapshotPtr& snapshot);

  void tag(const std::string& name, const SnapshotPtr& snapshot);
  void untag(const std::string& name);
  [[nodiscard]] const std::map<std::string, TagFile>& tags() const { return tags_; }

  /// Refuses all later writes, and throws Errc::outcome_unknown.
  [[noreturn]] void fail_in_doubt(const Error& cause, std::uint64_t version);

  void remove_unused_segments() const noexcept;

 private:
  void store(std::string_view name, const Manifest& manifest);
  void find_tagged_segments();
  void sync_names(std::uint64_t version);

  std::filesystem::path path_;
  WriterLock lock_;
  Manifest manifest_;
  std::optional<Manifest> prepared_;
  std::map<std::string, TagFile> tags_;
  std::set<std::filesystem::path> tagged_segments_;
  std::set<std::filesystem::path> retained_segments_;
  std::map<std::filesystem::path, std::weak_ptr<const Segment>> unfinished_;  // In no manifest yet.
  bool in_doubt_ = false;
};

}  // namespace shoal
