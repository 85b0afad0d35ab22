#pragma once

#include "runtime/core/control.hpp"
#include "runtime/graph/partition.hpp"
#include "runtime/writes/write_plan.hpp"

namespace shoal {

/// What a write adds to partition `number`, as a layer to go on top of `below`.
/// Throws Errc::id_collision if a string id's key is taken.
[[nodiscard]] Layer build_layer(const Write& write, const WritePlan& plan, const Partition& below,
                                std::uint32_t number, KeyIndexer& indexer, Control& control);

}  // namespace shoal
