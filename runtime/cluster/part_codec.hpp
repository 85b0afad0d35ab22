#pragma once

#include "runtime/cluster/calls.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

// The steps of a read, as a PartRequest has them. Keys travel beside it.

void write_hop(const Hop& hop, wire::PartRequest::Builder out);
[[nodiscard]] Hop read_hop(wire::PartRequest::Hop::Reader in);

}  // namespace shoal
