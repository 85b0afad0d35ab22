#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "apps/cli/script.hpp"

namespace shoal::cli {

using Lines = std::vector<std::string>;

/// Why a step of a scenario failed, as the lines to show under it.
struct Mismatch {
  std::string report;
};

[[noreturn]] void mismatch(const Lines& expected, const Lines& actual);
[[nodiscard]] std::string indented(const Lines& lines);
[[nodiscard]] Lines lines_of(const std::string& text);
[[nodiscard]] Lines read_lines(const std::filesystem::path& path);

struct CommandResult {
  int status = 0;
  Lines output;
  Lines errors;
};

/// Throws a Mismatch unless the result is what the lines below the step expect.
void check_expectations(const Step& step, const CommandResult& result,
                        const std::function<std::string(const std::string&)>& expand);

}  // namespace shoal::cli
