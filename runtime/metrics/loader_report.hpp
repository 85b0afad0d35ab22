#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/metrics/iterator_metrics.hpp"

namespace shoal {

/// What a loader runs with, for its advice.
struct LoaderSettings {
  std::size_t threads = 1;
  std::size_t cores = 1;  ///< That its process may use.
  std::size_t prefetch = 1;
  std::vector<std::string> servers = {};  ///< Their addresses, by rank.
};

/// Whether training waits for a loader, and why. docs/metrics.md gives the rules.
struct LoaderReport {
  IteratorStats waits;
  std::vector<std::pair<std::string, IteratorStats>> stages = {};
  std::vector<IteratorStats> servers = {};  ///< Each is busy while it owes the loader a reply.

  double waiting_share = 0;

  std::uint64_t disk_bytes = 0;
  std::uint64_t cache_hits = 0;  ///< Both count rows of the features that are read from disk.
  std::uint64_t cache_misses = 0;

  /// "model", "sample", "features", "disk", "network" or "hand-over"; empty before the second
  /// batch.
  std::string limit = {};
  std::optional<std::size_t> slow_server = {};
  std::string advice = {};
  std::string text = {};

  /// From the readings of the meters in namespace `stage`.
  [[nodiscard]] static LoaderReport of(const std::vector<IteratorStats>& meters,
                                       const LoaderSettings& settings);
};

}  // namespace shoal
