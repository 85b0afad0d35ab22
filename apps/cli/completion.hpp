#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <string_view>

// Shell completion. The scripts know no verb or flag: at each Tab they ask this program, so a saved
// script never goes stale. It opens no graph, and the shell itself lists paths.

namespace shoal::cli {

/// The scripts run `shoal __complete WORD...`, where the last word is the one being typed.
inline constexpr std::string_view completion_request = "__complete";

void add_completion_verb(CLI::App& app);

/// The one line "/" if a path belongs there. Otherwise a line for each word that fits, with a tab
/// and its help.
[[nodiscard]] std::string complete(const CLI::App& app, std::span<const std::string> words);

}  // namespace shoal::cli
