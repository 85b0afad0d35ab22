#pragma once

#include <vector>

#include "runtime/cluster/link.hpp"
#include "runtime/metrics/vitals.hpp"

namespace shoal {

/// The reply leaves out the status and the survey, which have requests of their own.
[[nodiscard]] Reply encode_vitals(const Vitals& vitals);

/// By rank, including the servers that do not answer.
[[nodiscard]] std::vector<Vitals> fetch_vitals(Link& link, Control& control);

}  // namespace shoal
