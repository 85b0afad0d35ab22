#pragma once

#include "actors/job_interfaces.hpp"

namespace shoal {

[[nodiscard]] SchedulerActor spawn_scheduler(caf::actor_system& system,
                                             std::shared_ptr<LeaseManager> manager);

}  // namespace shoal
