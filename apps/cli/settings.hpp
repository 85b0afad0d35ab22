#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace shoal::cli {

/// A setting, by the name of its flag with no dashes in front, and its values as text.
using Settings = std::map<std::string, std::vector<std::string>>;

/// The top level of a TOML file. An underscore in a name counts as a dash.
[[nodiscard]] Settings read_settings(const std::filesystem::path& path);

}  // namespace shoal::cli
