#pragma once

#include <memory>
#include <optional>

#include "runtime/cluster/address.hpp"
#include "runtime/cluster/calls.hpp"
#include "runtime/cluster/certificates.hpp"

namespace shoal {

struct GatewayOptions {
  Address address = {};
  std::optional<Credentials> credentials = {};
  std::size_t connections_max = 1024;
  bool own_user_only = true;       ///< Denies all that the kernel does not show to be this user.
  std::string local_address = {};  ///< If set, it listens there instead.
  std::size_t threads = 1;         ///< That serve connections. Another accepts them.
};

/// Listens for RPC connections, and hands their requests to `service` until the result is dropped.
/// docs/protocol.md lists the limits that it holds clients to.
[[nodiscard]] std::shared_ptr<void> open_gateway(const GatewayOptions& options, Service& service);

}  // namespace shoal
