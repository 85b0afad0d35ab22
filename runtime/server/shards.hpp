#pragma once

#include "runtime/storage/compaction.hpp"
#include "runtime/writes/apply_write.hpp"

namespace shoal {

/// The owners of a server's partitions. Each call returns every partition of the next version,
/// given `current`, which is the one last published. After an error it asks no more shards, and
/// throws once those at work are done.
class Shards {
 public:
  virtual ~Shards() = default;

  /// With the write as layers in memory. It asks only the shards that the write touches. Layers of
  /// `frozen_version` or earlier are left to a compaction.
  [[nodiscard]] virtual Snapshot::Partitions overlay(const Snapshot& current, std::uint64_t version,
                                                     const PreparedWrite& write,
                                                     std::uint64_t frozen_version,
                                                     Control& control) const = 0;

  /// With the write, and all else that is in memory, in the segment.
  [[nodiscard]] virtual Snapshot::Partitions build(const Snapshot& current, std::uint64_t version,
                                                   const PreparedWrite& write,
                                                   const NewSegment& segment,
                                                   Control& control) const = 0;

  /// Makes the snapshot's partitions the shards' own. `current` is null at first.
  virtual void publish(const Snapshot* current, const Snapshot& next) const = 0;
};

}  // namespace shoal
