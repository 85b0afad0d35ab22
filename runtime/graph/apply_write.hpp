#pragma once

#include "runtime/graph/removal.hpp"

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

  /// Partition `number` after the write. Tables that the write touches are built anew, in memory;
  /// the others are shared with `base`. Throws Errc::id_collision if a string id's key is taken.
  /// Thread-safe.
  [[nodiscard]] Partition apply(const Partition& base, std::uint32_t number,
                                Control& control) const;

 private:
  const Write& write_;
  Partitioner partitioner_;
  WritePlan plan_;
  Removal removal_;
};

}  // namespace shoal
