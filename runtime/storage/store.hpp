#pragma once

#include <filesystem>
#include <memory>

#include "runtime/graph/write.hpp"
#include "runtime/storage/compaction.hpp"

namespace shoal {

/// Where a graph's versions are kept. One thread uses a store at a time.
class Store {
 public:
  virtual ~Store() = default;

  [[nodiscard]] virtual std::uint32_t partitions() const = 0;

  /// The newest version, with the log replayed. A store in memory keeps no log.
  [[nodiscard]] virtual SnapshotPtr latest() = 0;

  /// Throws if the store takes no writes.
  virtual void require_writable() const = 0;

  /// A writer for the columns of a version.
  [[nodiscard]] virtual std::unique_ptr<SegmentWriter> begin_segment() = 0;

  // These two are atomic and durable. After any error but Errc::outcome_unknown, nothing changed.

  /// Logs the write that makes the next version.
  virtual void append(std::uint64_t version, const Write& write) = 0;

  /// Stores a version whole, and cuts the log up to it. It is the next version, or a logged one.
  /// It has no overlays, and its columns come from finished writers of this store.
  virtual void commit(const SnapshotPtr& snapshot) = 0;

  [[nodiscard]] const Backlog& backlog() const { return backlog_; }

 protected:
  Backlog backlog_;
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
