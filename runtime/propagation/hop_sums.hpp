#pragma once

#include <span>

#include "runtime/devices/plugin.hpp"
#include "runtime/propagation/open_propagations.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// The work of one task, for nodes that are in this process. It has been checked.
///
/// A table's rows are already multiplied by the next hop's scales, so a hop needs the degrees of
/// its own nodes only. The step after the last hop copies that hop's rows.
struct HopSums {
  OpenPropagation& job;
  const HopTask& task;
  std::span<const Key> keys;
  Source& source;

  [[nodiscard]] bool suits_device() const;

  /// A row of the task's table for each key.
  [[nodiscard]] Buffer on_cpu() const;
  [[nodiscard]] Buffer on_device(DeviceDriver& device) const;
};

}  // namespace shoal
