#pragma once

#include <spdlog/logger.h>

#include "runtime/core/error.hpp"

namespace shoal {

/// Shoal's own logger, which leaves a host program's spdlog settings alone. It writes to standard
/// error, at the level that SHOAL_LOG names; "warn" by default.
[[nodiscard]] spdlog::logger& logger();

inline void warn_of_failed_compaction(const Error& error) {
  logger().warn("Compaction failed, and the writes stay in the log: {}", error.describe());
}

}  // namespace shoal
