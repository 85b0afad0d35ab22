#include "runtime/cluster/launcher.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <algorithm>
#include <array>
#include <cstdlib>

#include "runtime/cluster/address.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/resources/settings.hpp"

namespace shoal {
namespace {

struct Launcher {
  const char* name;
  const char* rank_variable;
  const char* size_variable;
};

// torchrun is first, because under Slurm it inherits the variables of the task that runs it.
constexpr std::array launchers{Launcher{"torchrun", "RANK", "WORLD_SIZE"},
                               Launcher{"Slurm", "SLURM_PROCID", "SLURM_NTASKS"}};

constexpr std::array<std::string_view, 13> setting_names{
    "data",         "peers",  "rank", "replicas", "partitions",        "threads",
    "job-capacity", "listen", "tls",  "insecure", "allow-other-users", "connections-max",
    "metrics"};

std::optional<std::uint32_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  if (const auto number = parse_integer<std::uint32_t>(text)) return number;
  fail(Errc::invalid_argument, "{} must be a whole number from 0, not {}.", variable, quote(text));
}

}  // namespace

std::map<std::string, std::string> server_settings(const std::filesystem::path& config) {
  const Settings file = Settings::read(config);
  Settings::Section settings = file.section("");
  for (auto& [name, value] : settings) {
    if (std::ranges::count(setting_names, name) == 0) {
      fail(Errc::invalid_argument, "{}: {} is not a setting. `shoal serve --help` lists them.",
           printable(config.string()), quote(name));
    }
    if (name == "data" || name == "tls") value = file.path("", name);
  }
  for (const std::string_view name : setting_names) {
    const std::string variable = "SHOAL_SERVER_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                                       std::string(name), {{"-", "_"}}));
    if (const char* value = std::getenv(variable.c_str())) settings[std::string(name)] = value;
  }
  return settings;
}

std::optional<std::uint32_t> launcher_rank(std::string_view peers) {
  for (const Launcher& launcher : launchers) {
    const auto rank = number_in(launcher.rank_variable);
    if (!rank) continue;
    const std::size_t servers = parse_addresses(peers).size();
    if (const auto size = number_in(launcher.size_variable); size && *size != servers) {
      fail(Errc::invalid_argument,
           "{}'s {} is {}, but the list of peers has {}. Start one process for each peer, or give "
           "each server its rank.",
           launcher.name, launcher.size_variable, *size, servers);
    }
    return rank;
  }
  return std::nullopt;
}

std::string with_rank(const std::string& text, std::uint32_t rank) {
  return absl::StrReplaceAll(text, {{"{rank}", std::to_string(rank)}});
}

}  // namespace shoal
