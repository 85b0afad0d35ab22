#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "runtime/cluster/calls.hpp"
#include "runtime/graph/snapshot.hpp"

// How a client reads a server's share from the server's own files.

namespace shoal {

/// The server's answer to a MapRequest.
[[nodiscard]] Reply describe_share(const Snapshot& share, const std::filesystem::path& directory,
                                   std::uint64_t run, wire::MapRequest::Reader request);

/// Maps the shares that servers describe. It keeps their segments from one version to the next, and
/// with them what has been verified. Thread-safe.
class SegmentMaps {
 public:
  /// Null if this process cannot reach that server's files. Throws if one of them is gone or
  /// damaged. The reply has both its columns.
  [[nodiscard]] SnapshotPtr open(const Reply& reply);

  /// Lets go of files that are removed or damaged, and returns whether there were any.
  bool drop_dead();
  void clear();

 private:
  struct Mapped {
    std::shared_ptr<const Segment> segment;
    std::map<std::pair<std::uint64_t, std::uint64_t>, Column> columns;  // By offset and size.
  };

  std::mutex mutex_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Mapped> segments_;  // By run and id.
};

}  // namespace shoal
