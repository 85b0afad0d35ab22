#pragma once

#include "runtime/cluster/calls.hpp"
#include "runtime/jobs/server_resources.hpp"
#include "runtime/resources/scheduler.hpp"

namespace shoal {

// A server's side of the leases that other processes hold.

/// Asks the scheduler, and programs the devices that it grants. If that fails, it gives them back.
[[nodiscard]] Reply acquire_for_client(wire::LeaseRequest::Reader request,
                                       ServerResources& resources, Control& control);

[[nodiscard]] Reply grant_reply(const Scheduler::Decision& decision);

}  // namespace shoal
