#include "actors/net/hosts.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#include <array>
#include <string>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

bool is_loopback(const addrinfo& found) {
  if (found.ai_family == AF_INET) {
    const in_addr& host = reinterpret_cast<const sockaddr_in*>(found.ai_addr)->sin_addr;
    return ntohl(host.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  const in6_addr& host = reinterpret_cast<const sockaddr_in6*>(found.ai_addr)->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&host) ||
         (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET);
}

}  // namespace

AddressList resolve(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int status =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (status != 0)
    fail(Errc::not_found, "Cannot resolve {}: {}.", quote(address.host), gai_strerror(status));
  return {found, freeaddrinfo};
}

bool is_loopback(const Address& address) {
  const AddressList found = resolve(address);
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    if (!is_loopback(*each)) return false;
  }
  return true;
}

std::string loopback_host(const Address& address) {
  const AddressList found = resolve(address);
  std::array<char, NI_MAXHOST> host{};
  if (is_loopback(*found)) {
    getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
  }
  return host.data();
}

bool is_this_machine(const Address& address) try {
  // A socket can be bound only to an address of its own machine.
  const AddressList found = resolve({address.host, 0});
  const int probe = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool is_bound = bind(probe, found->ai_addr, found->ai_addrlen) == 0;
  close(probe);
  return is_bound;
} catch (const Error&) {
  return false;
}

}  // namespace shoal
