#pragma once

#include <filesystem>
#include <memory>

#include "runtime/graph/snapshot.hpp"
#include "runtime/storage/segment_writer.hpp"

namespace shoal {

/// Where a graph's versions are kept. One thread uses a store at a time.
class Store {
 public:
  virtual ~Store() = default;

  /// The newest committed version.
  [[nodiscard]] virtual SnapshotPtr latest() = 0;

  /// A writer for the columns of the next version. Throws if the store takes no writes.
  [[nodiscard]] virtual std::unique_ptr<SegmentWriter> begin_segment() = 0;

  /// Makes `snapshot` the newest version, atomically and durably. Its columns come from finished
  /// writers of this store. After any error but Errc::outcome_unknown, nothing has changed.
  virtual void commit(const SnapshotPtr& snapshot) = 0;
};

/// A graph that lasts as long as the process.
[[nodiscard]] std::unique_ptr<Store> make_memory_store(std::uint32_t partitions);

/// Takes the directory's one writer's lock, or throws Errc::locked naming the holder.
/// Creates a missing directory, and a graph with `partitions` in an empty one.
[[nodiscard]] std::unique_ptr<Store> open_directory(const std::filesystem::path& directory,
                                                    std::uint32_t partitions);

/// Takes no lock and writes nothing, so it works beside a writer and without write permission.
[[nodiscard]] std::unique_ptr<Store> open_directory_read_only(
    const std::filesystem::path& directory);

}  // namespace shoal
