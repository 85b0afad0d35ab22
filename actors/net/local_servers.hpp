#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/cluster/calls.hpp"

namespace shoal {

// The servers of this process, by address. Requests to them skip the socket. Thread-safe.

/// Until the result is dropped, which waits for calls to `service` that are under way.
[[nodiscard]] std::shared_ptr<void> bind_local_server(const std::string& address, Service& service);

/// Calls `use` with the server at the address, if this process has it. `use` must not block.
bool with_local_server(const std::string& address, const std::function<void(Service&)>& use);

}  // namespace shoal
