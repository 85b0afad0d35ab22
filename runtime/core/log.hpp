#pragma once

#include <cstdint>
#include <string_view>

namespace shoal {

enum class LogLevel : std::uint8_t { debug, info, warning, error };

/// Writes a line to standard error through Shoal's own logger, which leaves a host program's
/// spdlog settings alone. SHOAL_LOG names the least level to show; "warn" by default.
void log(LogLevel level, std::string_view text);

/// Shows what an operator needs, unless SHOAL_LOG says otherwise.
void log_for_operators();

}  // namespace shoal
