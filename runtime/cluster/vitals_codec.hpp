#pragma once

#include "runtime/cluster/calls.hpp"
#include "runtime/cluster/vitals.hpp"

namespace shoal {

/// The reply leaves out the status and the survey, which have requests of their own.
[[nodiscard]] Reply encode_vitals(const Vitals& vitals);
void decode_vitals(const Reply& reply, Vitals& vitals);

}  // namespace shoal
