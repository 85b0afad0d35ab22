#pragma once

#include "runtime/writes/removal.hpp"

namespace shoal {

/// A write, resolved against the version that it follows. The write must outlive it.
class PreparedWrite {
 public:
  /// Throws if the write's types conflict with the graph's.
  PreparedWrite(const Snapshot& current, const Write& write, Control& control)
      : write_(write),
        partitioner_(current.partitioner()),
        plan_(plan_write(current.schema(), write)),
        removal_(current, write, plan_, control) {}

  /// The graph's, after the write.
  [[nodiscard]] const Schema& schema() const { return plan_.schema; }
  [[nodiscard]] const Partitioner& partitioner() const { return partitioner_; }

  /// Partition `number` after the write, in memory. Additions become an overlay, at a cost that
  /// follows their size; removals and unset values rebuild the tables that they touch. The first
  /// `frozen` overlays are not merged with later ones. Throws Errc::id_collision if a string id's
  /// key is taken. Thread-safe.
  [[nodiscard]] Partition apply(Partition partition, std::uint32_t number, std::size_t frozen,
                                Control& control) const;

  /// True if the write is sure to leave the contents of every older layer alone.
  [[nodiscard]] bool only_appends(const Schema& current) const;

 private:
  const Write& write_;
  Partitioner partitioner_;
  WritePlan plan_;
  Removal removal_;
};

/// The graph after a write that stands for `versions` of them, built on this thread. It is how the
/// log is replayed.
[[nodiscard]] SnapshotPtr apply_write(const Snapshot& current, const Write& write,
                                      std::uint64_t versions = 1);

}  // namespace shoal
