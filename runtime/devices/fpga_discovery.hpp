#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/resources/settings.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

// Finds Intel's FPGA boards by the rules of Hadoop YARN, whose messages the errors keep.

/// The setting's file, or $ALTERAOCLSDKROOT/bin/aocl, whichever exists first; or else "aocl".
[[nodiscard]] std::filesystem::path aocl_path(const Settings& settings);

/// From "acl0/243:0,acl1/244:1".
[[nodiscard]] std::vector<DeviceState> parse_device_list(std::string_view list);

/// The boards that passed `aocl diagnose`, and that have a node in `device_directory`.
[[nodiscard]] std::vector<DeviceState> parse_diagnosis(
    std::string_view output, const std::filesystem::path& device_directory);

/// By the static list, else the script, else `aocl diagnose`; then by the allow-list. A method that
/// is chosen and fails is not followed by the next.
[[nodiscard]] std::vector<DeviceState> discover_fpgas(const Settings& settings, Control& control);

}  // namespace shoal
