#pragma once

#include <netdb.h>
#include <memory>

#include "runtime/cluster/address.hpp"

namespace shoal {

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

/// Throws Errc::not_found if the host has no address.
[[nodiscard]] AddressList resolve(const Address& address);

/// Whether every address that the host resolves to is on this machine's loopback.
[[nodiscard]] bool is_loopback(const Address& address);

/// The loopback address at which a server with this address would listen. Empty if it would listen
/// beyond loopback.
[[nodiscard]] std::string loopback_host(const Address& address);

/// Whether the host is this machine. One that does not resolve is not.
[[nodiscard]] bool is_this_machine(const Address& address);

}  // namespace shoal
