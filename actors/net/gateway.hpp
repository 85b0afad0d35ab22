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
  std::string local_address = {};  ///< If set, it listens there instead, for this user only.
};

/// Listens for RPC connections, and hands their requests to `service` until the result is dropped.
/// docs/protocol.md lists the limits that it holds clients to.
[[nodiscard]] std::shared_ptr<void> open_gateway(const GatewayOptions& options, Service& service);

/// Whether every address that the host resolves to is on this machine's loopback.
[[nodiscard]] bool is_loopback(const Address& address);

}  // namespace shoal
