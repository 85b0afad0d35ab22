#include "runtime/devices/fpga_discovery.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>

#include "runtime/core/log.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/devices/tool.hpp"

namespace shoal {
namespace {

const std::string section = "fpga";

using Texts = std::vector<std::string>;

bool is_word_character(char c) {
  return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_';
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

Texts split_trimmed(std::string_view text, const char* separators) {
  Texts items =
      absl::StrSplit(std::string(text), absl::ByAnyChar(separators), absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

DeviceState parse_entry(const std::string& entry) {
  const std::size_t slash = entry.find('/');
  const std::size_t colon = entry.find(':', slash);
  DeviceState device{section, entry.substr(0, slash)};
  const std::string major_text =
      colon == std::string::npos ? "" : entry.substr(slash + 1, colon - slash - 1);
  const std::string minor_text = entry.substr(colon + 1);
  if (device.alias.empty() || !std::ranges::all_of(device.alias, is_word_character) ||
      !is_digits(major_text) || !is_digits(minor_text)) {
    fail(Errc::bad_format,
         "Illegal device specification string: {}. Write alias/major:minor, as in acl0/243:0.",
         printable(entry.substr(0, 200)));
  }
  device.major = parse_integer<std::int32_t>(major_text);
  device.minor = parse_integer<std::int32_t>(minor_text);
  if (!device.major || !device.minor)
    fail(Errc::bad_number, "Cannot parse major/minor number in {}: each is below 2^31.",
         quote(entry));
  return device;
}

/// A board's part of a diagnosis.
struct Report {
  std::string alias;
  std::string physical_name = {};
  std::optional<bool> passed = {};

  void read(std::string_view line) {
    if (passed) return;
    const std::size_t open = line.rfind('(');
    if (physical_name.empty() && line.ends_with(')') && open != std::string_view::npos) {
      physical_name = line.substr(open + 1, line.size() - open - 2);
    }
    if (line.find("DIAGNOSTIC_PASSED") != std::string_view::npos) passed = true;
    if (line.find("DIAGNOSTIC_FAILED") != std::string_view::npos) passed = false;
  }
};

/// A whole word such as acl10, or nothing.
std::string alias_in(std::string line) {
  std::ranges::replace_if(line, std::not_fn(is_word_character), ' ');
  for (const std::string& word : split_trimmed(line, " ")) {
    if (word.starts_with("acl") && is_digits(word.substr(3))) return word;
  }
  return "";
}

std::vector<DeviceState> run_script(const Settings& settings, Seconds limit, Control& control) {
  const std::string name = "device-discovery-script";
  const std::filesystem::path script = settings.path(section, name);
  Tool::Result result{1, ""};
  std::string cause = "The setting is blank.";
  try {
    if (!script.empty()) {
      result = Tool::run({script}, limit, control);
      cause = result.status == 127 ? "It must exist, be executable and start with #!."
                                   : fmt::format("It ended with status {}.", result.status);
    }
  } catch (const Error& error) {
    if (error.code() == Errc::cancelled) throw;
    cause = error.what();
  }
  if (result.status != 0)
    fail(Errc::device_failed, "Unable to run external script {}. {}", quote(script.string()),
         cause);
  return parse_device_list(result.output);
}

std::vector<DeviceState> find_boards(const Settings& settings, Control& control) {
  const Seconds limit = settings.seconds(section, "discovery-timeout", 10);
  const auto list = settings.text(section, "available-devices");
  const bool has_script = settings.text(section, "device-discovery-script").has_value();
  const std::string tool = aocl_path(settings);
  std::string cause;
  try {
    if (list) return parse_device_list(*list);
    if (has_script) return run_script(settings, limit, control);
    const Tool::Result result = Tool::run({tool, "diagnose"}, limit, control);
    const auto directory = settings.path(section, "device-directory");
    auto boards = parse_diagnosis(result.output, directory.empty() ? "/dev" : directory);
    if (!boards.empty()) return boards;
    cause = result.status == 127 ? printable(tool) + " cannot be run."
                                 : fmt::format("No board passed `{} diagnose`.", printable(tool));
  } catch (const Error& error) {
    if (error.code() == Errc::cancelled) throw;
    if (list || has_script)
      fail(error.code(), "{}: {}",
           settings.place(section, list ? "available-devices" : "device-discovery-script"),
           error.what());
    cause = error.what();
  }
  fail(Errc::device_failed,
       "No FPGA devices detected! {} Set path-to-discovery-executables, or list them in "
       "available-devices.",
       cause);
}

/// None allows all.
std::optional<std::set<std::int64_t>> allowed_minors(const Settings& settings) {
  const std::string name = "allowed-fpga-devices";
  const std::string value = settings.text(section, name).value_or("auto");
  const Texts items = split_trimmed(lowercase(value), ",");
  if (items == Texts{"auto"}) return std::nullopt;
  std::set<std::int64_t> minors;
  for (const std::string& item : items)
    minors.insert(is_digits(item) ? parse_integer<std::int32_t>(item).value_or(-1) : -1);
  if (minors.empty() || minors.contains(-1)) {
    fail(Errc::bad_format,
         "Invalid value configured for {}: {}. Write auto, or minor numbers such as 0,1.",
         settings.place(section, name), quote(value));
  }
  return minors;
}

}  // namespace

std::filesystem::path aocl_path(const Settings& settings) {
  if (auto path = settings.path(section, "path-to-discovery-executables");
      !path.empty() && exists(path)) {
    return is_directory(path) ? path / "aocl" : path;
  }
  const char* root = std::getenv("ALTERAOCLSDKROOT");
  const auto in_sdk = std::filesystem::path(root == nullptr ? "" : root) / "bin/aocl";
  return root != nullptr && *root != '\0' && exists(in_sdk) ? in_sdk : "aocl";
}

std::vector<DeviceState> parse_device_list(std::string_view list) {
  constexpr std::size_t devices_max = 256;
  const Texts entries = split_trimmed(list, ",\n");
  if (entries.empty())
    fail(Errc::bad_format,
         "No FPGA devices were specified. List them as in acl0/243:0,acl1/243:1.");
  if (entries.size() > devices_max)
    fail(Errc::limit_exceeded, "A server has at most {} FPGAs.", devices_max);
  std::vector<DeviceState> devices;
  for (const std::string& entry : entries) {
    const DeviceState device = parse_entry(entry);
    const auto repeats = [&](const DeviceState& other) {
      return other.alias == device.alias ||
             (other.major == device.major && other.minor == device.minor);
    };
    if (std::ranges::any_of(devices, repeats)) {
      fail(Errc::bad_format,
           "Illegal device specification string: {}. It is a duplicate of an earlier alias or "
           "number.",
           printable(entry));
    }
    devices.push_back(device);
  }
  return devices;
}

std::vector<DeviceState> parse_diagnosis(std::string_view output,
                                         const std::filesystem::path& device_directory) {
  std::vector<Report> reports;
  std::set<std::string> aliases;
  for (const std::string& line : split_trimmed(output, "\r\n")) {
    if (const std::string alias = alias_in(line); !alias.empty() && aliases.insert(alias).second)
      reports.push_back({alias});
    if (!reports.empty()) reports.back().read(line);
  }
  std::vector<DeviceState> devices;
  // With no verdict at its end, the output may have been cut anywhere.
  if (reports.empty() || !reports.back().passed) return devices;
  for (const Report& report : reports) {
    struct stat node{};
    const auto path = device_directory / std::filesystem::path(report.physical_name).filename();
    if (!report.passed.value_or(false)) {
      log(LogLevel::warning,
          fmt::format("Board {} did not pass its diagnosis, and is left out", report.alias));
    } else if (stat(path.c_str(), &node) != 0 ||
               !(S_ISCHR(node.st_mode) || S_ISBLK(node.st_mode))) {
      log(LogLevel::warning, fmt::format("Board {} has no device node {}, and is left out",
                                         report.alias, printable(path.string())));
    } else {
      devices.push_back({section, report.alias, printable(report.physical_name),
                         major(node.st_rdev), minor(node.st_rdev)});
    }
  }
  return devices;
}

std::vector<DeviceState> discover_fpgas(const Settings& settings, Control& control) {
  const auto allowed = allowed_minors(settings);
  std::vector<DeviceState> devices = find_boards(settings, control);
  if (!allowed) return devices;
  std::erase_if(devices, [&](const DeviceState& device) {
    return !allowed->contains(device.minor.value_or(-1));
  });
  for (const std::int64_t number : *allowed) {
    if (std::ranges::count(devices, std::optional(number), &DeviceState::minor) > 0) continue;
    log(LogLevel::warning,
        fmt::format("allowed-fpga-devices names the minor number {}, which no board has", number));
  }
  return devices;
}

}  // namespace shoal
