#pragma once

#include "actors/interfaces.hpp"
#include "runtime/core/core_budget.hpp"

namespace shoal {

[[nodiscard]] ShardActor spawn_shard(caf::actor_system& system, std::uint32_t number,
                                     std::shared_ptr<CoreBudget> cores);

}  // namespace shoal
