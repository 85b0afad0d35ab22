#pragma once

#include <span>

#include "runtime/devices/plugin.hpp"
#include "runtime/jobs/hop_tables.hpp"
#include "runtime/jobs/hop_task.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// The work of one task of a hop, on partitions that are in this process. It has been checked.
struct HopSums {
  const HopTask& task;
  const SnapshotPtr& snapshot;
  const HopTable* table;  ///< Null for degrees.
  std::span<const Key> keys;
  Workspace& work;
  Control& control;

  /// A row for each key.
  [[nodiscard]] Buffer on_cpu() const;
  [[nodiscard]] Buffer on_device(DeviceDriver& device) const;
};

}  // namespace shoal
