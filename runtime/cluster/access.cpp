#include "runtime/cluster/access.hpp"

#include <unistd.h>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <limits>

namespace shoal {
namespace {

/// A user namespace shows every user that it does not map as one uid, which thus identifies nobody.
bool is_ambiguous(uid_t uid) {
  uid_t overflow_uid = 0;
  if (!(std::ifstream("/proc/sys/kernel/overflowuid") >> overflow_uid)) overflow_uid = 65534;
  if (uid != overflow_uid) return false;
  std::ifstream ranges("/proc/self/uid_map");
  std::uint64_t mapped = 0;
  for (std::uint64_t inside = 0, outside = 0, count = 0; ranges >> inside >> outside >> count;)
    mapped += count;
  return mapped < std::numeric_limits<uid_t>::max();
}

}  // namespace

std::optional<Error> deny_other_user(PeerUser peer) {
  if (peer.uid && is_ambiguous(*peer.uid))
    peer = {{}, "the server's user namespace does not map that user"};
  if (peer.uid == geteuid()) return std::nullopt;
  const std::string cause =
      peer.uid ? fmt::format("the other end of this connection is uid {}. Run both as one user, or",
                             *peer.uid)
               : fmt::format(
                     "the kernel cannot say who is at the other end of this connection: "
                     "{}. Instead,",
                     peer.why_unknown);
  return Error(Errc::access_denied,
               fmt::format("Without TLS, a server admits only the user that runs it (uid {}), and "
                           "{} start every server with --tls, or with --allow-other-users to admit "
                           "everyone on this machine.",
                           geteuid(), cause));
}

std::optional<Error> distrust_server(std::optional<uid_t> user) {
  if (!user || user == geteuid() || user == 0) return std::nullopt;
  const char* trusted = std::getenv("SHOAL_TRUSTED_UID");
  if (trusted != nullptr && trusted == std::to_string(*user)) return std::nullopt;
  return Error(Errc::access_denied,
               fmt::format("Without TLS, this process (uid {0}) sends nothing to a server that "
                           "another user runs (uid {1}). If it is the server that you meant, set "
                           "SHOAL_TRUSTED_UID={1}, and have it started with --allow-other-users.",
                           geteuid(), *user));
}

}  // namespace shoal
