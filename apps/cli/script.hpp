#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shoal::cli {

// A scenario as it is written. docs/scenarios.md describes the format.

/// A line that starts with a mark, and says something of the step above it.
struct Clause {
  char mark;
  std::string text;
};

struct Step {
  std::size_t line = 0;
  std::string text;
  std::vector<std::string> words = {};
  std::vector<Clause> clauses = {};

  /// The texts of its clauses with this mark.
  [[nodiscard]] std::vector<std::string> marked(char mark) const;
};

/// An error gives the file, the line and the cause.
[[nodiscard]] std::vector<Step> read_script(const std::filesystem::path& path);

}  // namespace shoal::cli
