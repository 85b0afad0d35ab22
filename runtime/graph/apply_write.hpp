#pragma once

#include "runtime/core/control.hpp"
#include "runtime/graph/partition.hpp"
#include "runtime/graph/write_plan.hpp"

namespace shoal {

/// Partition `number` after the write. Tables that the write touches are built anew, in memory;
/// the others are shared with `base`. Throws Errc::id_collision if a string id's key is taken.
[[nodiscard]] Partition apply_write(const Partition& base, std::uint32_t number,
                                    const Partitioner& partitioner, const Write& write,
                                    const WritePlan& plan, Control& control);

}  // namespace shoal
