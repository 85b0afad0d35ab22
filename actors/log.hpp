#pragma once

#include <spdlog/logger.h>

namespace shoal {

/// Shoal's own logger, which leaves a host program's spdlog settings alone. It writes to standard
/// error, at the level that SHOAL_LOG names; "warn" by default.
[[nodiscard]] spdlog::logger& logger();

}  // namespace shoal
