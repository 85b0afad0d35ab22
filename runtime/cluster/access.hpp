#pragma once

#include <sys/types.h>
#include <optional>
#include <string>

#include "runtime/core/error.hpp"

namespace shoal {

// Without TLS, a server deals only with the user that runs it.

/// What the kernel says of the far end of a connection on this machine.
struct PeerUser {
  std::optional<uid_t> uid = {};
  std::string why_unknown = {};  ///< With no uid.
};

/// Nothing if `peer` is this process's user. Otherwise Errc::access_denied, with the remedy.
[[nodiscard]] std::optional<Error> deny_other_user(PeerUser peer);

/// The client's side: another user could take a port that no server holds, and be sent its data.
/// It trusts its own user, root and SHOAL_TRUSTED_UID.
[[nodiscard]] std::optional<Error> distrust_server(std::optional<uid_t> user);

}  // namespace shoal
