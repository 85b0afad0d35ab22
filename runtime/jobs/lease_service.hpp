#pragma once

#include "runtime/cluster/calls.hpp"
#include "runtime/jobs/server_resources.hpp"
#include "runtime/resources/lease_manager.hpp"

namespace shoal {

// A server's side of the leases that other processes hold.

/// Asks the scheduler, and programs the devices that it grants. If that fails, it gives them back.
[[nodiscard]] Reply acquire_for_client(wire::LeaseRequest::Reader request,
                                       ServerResources& resources, Control& control);

/// A release is answered once it has been recorded.
[[nodiscard]] Reply renew_or_release(wire::LeaseRequest::Reader request, LeaseManager& manager);

}  // namespace shoal
