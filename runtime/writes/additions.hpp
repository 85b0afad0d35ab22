#pragma once

#include "runtime/core/control.hpp"
#include "runtime/writes/layer_builder.hpp"
#include "runtime/writes/write_plan.hpp"

namespace shoal {

/// For each partition, whether the write adds, sets or unsets anything in it.
[[nodiscard]] std::vector<bool> partitions_added_to(const Write& write, const WritePlan& plan,
                                                    const Partitioner& partitioner);

/// Adds the layers for that in partition `number`. Throws Errc::id_collision if a string id's key
/// is taken.
void apply_additions(const Write& write, const WritePlan& plan, std::uint32_t number,
                     LayerBuilder& layers, Control& control);

}  // namespace shoal
