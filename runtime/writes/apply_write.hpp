#pragma once

#include <set>

#include "runtime/writes/removal.hpp"

namespace shoal {

/// A write, resolved against the version that it follows. Both must outlive it.
class PreparedWrite {
 public:
  /// Throws if the write's types conflict with the graph's.
  PreparedWrite(const Snapshot& current, const Write& write, Control& control);

  /// The graph's, after the write.
  [[nodiscard]] const Schema& schema() const { return narrowed_ ? *narrowed_ : plan_.schema; }
  [[nodiscard]] Schema take_schema() && { return std::move(narrowed_ ? *narrowed_ : plan_.schema); }
  [[nodiscard]] const Partitioner& partitioner() const { return current_.partitioner(); }

  /// How many of the `shards` that hold it may build at once, within the write's memory.
  [[nodiscard]] std::uint64_t builders_max(std::size_t shards) const {
    // Each has its rows as they came and as they will be stored, and their places.
    const std::uint64_t shard_bytes = 3 * write_.bytes / std::max<std::size_t>(shards, 1) + 1;
    return std::max<std::uint64_t>(write_.build_bytes_max / shard_bytes, 1);
  }

  /// If not, apply() would change nothing.
  [[nodiscard]] bool touches(std::uint32_t number) const;

  /// Partition `number` after the write, which becomes layers of `version` in memory, at a cost
  /// that follows what it changes. Layers of `frozen_version` or earlier are not merged with them.
  /// Throws Errc::id_collision if a string id's key is taken. Thread-safe.
  [[nodiscard]] Partition apply(const Partition& partition, std::uint32_t number,
                                std::uint64_t version, std::uint64_t frozen_version,
                                Control& control) const;

 private:
  const Snapshot& current_;
  const Write& write_;
  WritePlan plan_;
  Removal removal_;
  std::vector<bool> added_to_;
  std::set<TableId> dropped_;
  std::optional<Schema> narrowed_;  // Without the dropped features, if there are any.
};

/// The graph after a write that stands for `versions` of them, built on this thread. It is how the
/// log is replayed.
[[nodiscard]] SnapshotPtr apply_write(const Snapshot& current, const Write& write,
                                      std::uint64_t versions = 1);

}  // namespace shoal
