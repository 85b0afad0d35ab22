#pragma once

#include <optional>

#include "runtime/storage/manifest.hpp"
#include "runtime/storage/write_log.hpp"

namespace shoal {

/// Follows the directory of a graph on one server, in any format. It takes no lock and writes
/// nothing, so it works beside a writer and without write permission.
class DirectoryReader {
 public:
  explicit DirectoryReader(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// The newest version. Until the manifest changes, it costs only the writes since the last call.
  [[nodiscard]] SnapshotPtr refresh();

 private:
  /// Null if the manifest has changed.
  [[nodiscard]] SnapshotPtr catch_up(WriteLog& log);
  [[nodiscard]] SnapshotPtr open();

  std::filesystem::path directory_;
  std::optional<WriteLog> log_;  // Set while `snapshot_` can be carried on from.
  std::string manifest_header_;
  SnapshotPtr snapshot_;
};

[[nodiscard]] inline SnapshotPtr read_graph(const std::filesystem::path& directory) {
  return DirectoryReader(directory).refresh();
}

/// `snapshot` with the later `rows` applied. None of them is a bulk write. They are Records, or
/// else bare writes.
[[nodiscard]] SnapshotPtr replay(SnapshotPtr snapshot, const LogRows& rows, bool are_records,
                                 const std::filesystem::path& directory);

/// Throws Errc::wrong_cluster if a directory has only a share of its graph.
void require_whole_graph(std::uint32_t servers, const std::filesystem::path& directory);

}  // namespace shoal
