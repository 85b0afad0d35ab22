#pragma once

#include <kj/async-io.h>

#include "runtime/cluster/access.hpp"

namespace shoal {

/// Asks the kernel who holds the far end of a Unix socket, or of a TCP connection within this
/// machine. Never blocks or throws.
[[nodiscard]] PeerUser peer_user(kj::AsyncIoStream& stream);

/// Who runs the server that `stream` has just connected to; none if it is on another machine.
[[nodiscard]] std::optional<uid_t> listening_user(kj::AsyncIoStream& stream);

}  // namespace shoal
