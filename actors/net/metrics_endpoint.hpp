#pragma once

#include <functional>
#include <memory>

#include "runtime/cluster/address.hpp"
#include "runtime/cluster/vitals.hpp"

namespace shoal {

/// Serves /metrics to Prometheus over plain HTTP, until the result is dropped. `read` is called for
/// each scrape, on a thread of the endpoint's.
[[nodiscard]] std::shared_ptr<void> open_metrics_endpoint(const Address& address,
                                                          std::function<Vitals()> read);

}  // namespace shoal
