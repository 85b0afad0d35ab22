#pragma once

#include "runtime/cluster/calls.hpp"

namespace shoal {

void write_layout(const ClusterLayout& layout, wire::Layout::Builder out);
[[nodiscard]] ClusterLayout read_layout(wire::Layout::Reader in);

[[nodiscard]] Reply encode_status(const ServerStatus& status);
[[nodiscard]] ServerStatus decode_status(const Reply& reply);

}  // namespace shoal
