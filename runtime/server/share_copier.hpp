#pragma once

#include "runtime/server/background_work.hpp"
#include "runtime/server/server_context.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {

/// Fetches one server's partitions of a version from their holders, and finishes the writer.
[[nodiscard]] SnapshotPtr copy_share(const ServerContext& server, std::uint64_t version,
                                     SegmentWriter& writer, Control& control);

/// Gives a server the tags that it has lost with its disk: those that any other has. One
/// thread uses it at a time.
class TagCopier {
 public:
  TagCopier(ServerContext& server, Store& store, std::function<void()> on_work_ended);

  /// Call it every few seconds while the server is serving. It does nothing once it has succeeded.
  void try_again();

  /// Keeps the tag that has arrived, if one has.
  void collect();

 private:
  ServerContext& server_;
  Store& store_;
  bool is_done_;
  std::string name_;  // Of the tag being copied. The work sets it.
  BackgroundWork work_;
};

}  // namespace shoal
