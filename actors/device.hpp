#pragma once

#include "actors/job_interfaces.hpp"

namespace shoal {

/// Has a thread of its own, because it waits for the vendor's driver.
[[nodiscard]] DeviceActor spawn_device(caf::actor_system& system, std::shared_ptr<Device> device);

/// Its calls wait for the actor's answers.
[[nodiscard]] DeviceProxy proxy_of(const DeviceActor& device);

}  // namespace shoal
