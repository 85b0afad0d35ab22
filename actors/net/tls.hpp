#pragma once

#include <kj/compat/tls.h>
#include <optional>

#include "runtime/cluster/certificates.hpp"

namespace shoal {

/// Mutual TLS that trusts one authority and nothing else. Null if there are no credentials.
[[nodiscard]] kj::Own<kj::TlsContext> make_tls(const std::optional<Credentials>& credentials);

/// For a local socket, in place of certificates: whether its far end belongs to this process's
/// user.
[[nodiscard]] bool is_own_user(kj::AsyncIoStream& stream);

}  // namespace shoal
