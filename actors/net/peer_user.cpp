#include "actors/net/peer_user.hpp"

#include <kj/io.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "actors/net/event_thread.hpp"

namespace shoal {
namespace {

union Endpoint {
  sockaddr_storage storage;
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

/// Copies the host, and returns the port.
in_port_t split(const Endpoint& end, void* host) {
  if (end.any.sa_family == AF_INET) {
    std::memcpy(host, &end.v4.sin_addr, sizeof end.v4.sin_addr);
    return end.v4.sin_port;
  }
  std::memcpy(host, &end.v6.sin6_addr, sizeof end.v6.sin6_addr);
  return end.v6.sin6_port;
}

PeerUser failed_lookup(int cause) {
  return {{}, "sock_diag failed with \"" + std::generic_category().message(cause) + '"'};
}

/// Asks for the TCP socket that is at `far` and connected to `near`; see sock_diag(7). If there is
/// none, the kernel settles for any that listens on that port. Returns 0 or an errno.
int find_socket(const Endpoint& far, const Endpoint& near, inet_diag_msg& found) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, {}};
  request.body.sdiag_family = static_cast<std::uint8_t>(far.any.sa_family);
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = split(far, id.idiag_src);
  id.idiag_dport = split(near, id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    union {
      inet_diag_msg found;
      nlmsgerr failure;
    };
  } reply{};
  // The kernel has answered by the time that send returns.
  const kj::AutoCloseFd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (kernel.get() < 0 || send(kernel, &request, sizeof request, 0) < 0 ||
      recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) < 0) {
    return errno;
  }
  if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return -reply.failure.error;
  found = reply.found;
  return 0;
}

PeerUser owner_of(const Endpoint& far, const Endpoint& near) {
  inet_diag_msg found{};
  if (const int cause = find_socket(far, near, found)) return failed_lookup(cause);
  // A closed socket has no inode, and may be shown as root's.
  if (found.idiag_inode == 0 || found.idiag_state == TCP_LISTEN) return {{}, "that end is closed"};
  return {found.idiag_uid};
}

struct Ends {
  Endpoint far{};
  Endpoint near{};
};

/// None for a Unix socket.
std::optional<Ends> tcp_ends(kj::AsyncIoStream& stream) {
  Ends ends;
  unsigned size = sizeof ends.near;
  stream.getsockname(&ends.near.any, &size);
  if (ends.near.any.sa_family == AF_UNIX) return std::nullopt;
  stream.getpeername(&ends.far.any, &size);
  return ends;
}

}  // namespace

PeerUser peer_user(kj::AsyncIoStream& stream) try {
  if (const auto ends = tcp_ends(stream)) return owner_of(ends->far, ends->near);
  ucred peer{};
  unsigned size = sizeof peer;
  stream.getsockopt(SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return {peer.uid};
} catch (const kj::Exception& error) {
  return {{}, reason_of(error)};
}

std::optional<uid_t> listening_user(kj::AsyncIoStream& stream) {
  const auto ends = tcp_ends(stream);
  if (!ends) return peer_user(stream).uid;
  auto [far, near] = *ends;
  inet_diag_msg found{};
  if (find_socket(far, near, found) != 0 || found.idiag_state == TCP_LISTEN) return std::nullopt;
  if (found.idiag_inode != 0) return found.idiag_uid;
  // Until it is accepted, the connection has no owner. No connection is from port 0.
  near.v4.sin_port = 0;
  if (find_socket(far, near, found) != 0) return std::nullopt;
  return found.idiag_uid;
}

}  // namespace shoal
