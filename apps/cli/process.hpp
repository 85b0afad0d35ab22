#pragma once

#include <string>
#include <vector>

#include "runtime/core/process.hpp"

namespace shoal::cli {

/// The command for another run of this program.
[[nodiscard]] std::vector<std::string> own_command(std::vector<std::string> arguments);

/// From now on, SIGINT and SIGTERM only make was_signalled() true.
void catch_stop_signals();
[[nodiscard]] bool was_signalled();

}  // namespace shoal::cli
