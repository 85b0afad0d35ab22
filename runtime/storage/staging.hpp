#pragma once

#include <memory>

#include "runtime/core/core_budget.hpp"
#include "runtime/graph/apply_write.hpp"
#include "runtime/storage/placement.hpp"

namespace shoal {

/// One write, as all the shards see it while they stage it. It outlives their work.
struct Staging {
  const PreparedWrite& prepared;
  Control& control;
  SnapshotPtr frozen = {};  ///< What a compaction is merging, if one is under way.
  SegmentSet retired = {};
  SegmentWriter* writer = nullptr;  ///< Null for a write that goes to the log.

  /// Partition `number` after the write.
  [[nodiscard]] std::shared_ptr<const Partition> stage(const Partition& before,
                                                       std::uint32_t number,
                                                       CoreBudget& cores) const;
};

/// The owners of a server's partitions.
class Shards {
 public:
  virtual ~Shards() = default;

  /// The partitions after a write, with at most `window` shards at work at once. Those of other
  /// servers are empty. After an error it asks no more, and throws once those at work are done.
  [[nodiscard]] virtual Snapshot::Partitions stage(std::uint64_t version, const Staging& staging,
                                                   std::size_t window) const = 0;

  /// Makes the snapshot's partitions the shards' own.
  virtual void publish(const Snapshot& snapshot) const = 0;
};

}  // namespace shoal
