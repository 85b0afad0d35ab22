#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

// What CLI11 has been told of the verbs and flags, for completion and for misspelt ones.

namespace shoal::cli {

[[nodiscard]] inline std::vector<const CLI::App*> verbs_of(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* /*verb*/) { return true; });
}

/// Flags and positional arguments, with those of its groups.
[[nodiscard]] inline std::vector<const CLI::Option*> options_of(const CLI::App& verb) {
  std::vector<const CLI::Option*> options = verb.get_options();
  for (const CLI::App* group : verbs_of(verb)) {
    if (group->get_name().empty()) std::ranges::copy(options_of(*group), back_inserter(options));
  }
  return options;
}

/// Such as --header and --no-header.
[[nodiscard]] inline std::vector<std::string> spellings_of(const CLI::Option& option) {
  std::vector<std::string> spellings = option.get_lnames();
  for (std::string& spelling : spellings) spelling.insert(0, "--");
  return spellings;
}

}  // namespace shoal::cli
