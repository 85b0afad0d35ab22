#pragma once

#include <functional>
#include <memory>

#include "runtime/cluster/address.hpp"
#include "runtime/cluster/vitals.hpp"

namespace shoal {

/// Serves Prometheus at /metrics, and probes at /healthz and /readyz, over plain HTTP, until the
/// result is dropped. Only the metrics need the vitals, which may block for a moment.
[[nodiscard]] std::shared_ptr<void> open_metrics_endpoint(const Address& address,
                                                          std::function<Vitals()> vitals,
                                                          std::function<ServerStatus()> status);

}  // namespace shoal
