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

}  // namespace shoal
