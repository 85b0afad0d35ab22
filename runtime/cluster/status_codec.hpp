#pragma once

#include "runtime/cluster/calls.hpp"

namespace shoal {

[[nodiscard]] Reply encode_status(const ServerStatus& status);
[[nodiscard]] ServerStatus decode_status(const Reply& reply);

}  // namespace shoal
