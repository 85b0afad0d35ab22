#pragma once

#include "apps/cli/commands.hpp"

namespace shoal::cli {

/// If a file is of a format that only its own library reads, this process becomes a Python that
/// does the whole load. Otherwise it returns.
void load_in_python_if_needed(const LoadArguments& arguments);

}  // namespace shoal::cli
