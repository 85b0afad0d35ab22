#pragma once

#include <kj/compat/tls.h>
#include <optional>

#include "runtime/cluster/certificates.hpp"

namespace shoal {

/// Mutual TLS that trusts the given authorities and no others. Null if there are no credentials.
[[nodiscard]] kj::Own<kj::TlsContext> make_tls(const std::optional<Credentials>& credentials);

}  // namespace shoal
