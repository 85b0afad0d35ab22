#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/cluster/reports.hpp"
#include "runtime/metrics/iterator_metrics.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

/// How a server is doing, at one moment.
struct Vitals {
  ServerStatus status;
  Survey survey = {};
  std::uint64_t uptime_us = 0;
  std::uint64_t resident_bytes = 0;
  std::vector<IteratorStats> duties = {};  ///< By namespace `duty`. None if it does not answer.
  /// On etcd, as far as it can tell from there. Only the server's own metrics have this.
  std::optional<std::size_t> missing_replicas = {};
};

}  // namespace shoal
