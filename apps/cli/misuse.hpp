#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace shoal::cli {

/// Why `app` refused its command line. An unknown verb or flag comes first, with the nearest one,
/// as it may be why a required flag is missing.
[[nodiscard]] std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error);

}  // namespace shoal::cli
