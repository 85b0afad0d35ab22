#pragma once

#include "actors/interfaces.hpp"

namespace shoal {

[[nodiscard]] ShardActor spawn_shard(caf::actor_system& system, std::uint32_t number);

}  // namespace shoal
