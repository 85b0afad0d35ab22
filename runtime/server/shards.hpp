#pragma once

#include <memory>

#include "runtime/storage/compaction.hpp"
#include "runtime/writes/apply_write.hpp"

namespace shoal {

/// The owners of a server's partitions. Each call returns every partition, those of other servers
/// empty. After an error it asks no more shards, and throws once those at work are done.
class Shards {
 public:
  virtual ~Shards() = default;

  /// With the write as an overlay. `frozen` is what a compaction is merging, if one is under way.
  [[nodiscard]] virtual Snapshot::Partitions overlay(std::uint64_t version,
                                                     const PreparedWrite& write,
                                                     const SnapshotPtr& frozen,
                                                     Control& control) const = 0;

  /// With the write merged into the segment.
  [[nodiscard]] virtual Snapshot::Partitions build(std::uint64_t version,
                                                   const PreparedWrite& write,
                                                   const NewSegment& segment,
                                                   Control& control) const = 0;

  /// Makes the snapshot's partitions the shards' own.
  virtual void publish(const Snapshot& snapshot) const = 0;
};

}  // namespace shoal
