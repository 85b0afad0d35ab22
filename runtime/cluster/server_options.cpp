#include "runtime/cluster/server_options.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <algorithm>
#include <array>
#include <cstdlib>

#include "runtime/cluster/address.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/nearest_name.hpp"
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

constexpr std::array<std::string_view, 21> setting_names{"data",
                                                         "peers",
                                                         "rank",
                                                         "replicas",
                                                         "partitions",
                                                         "threads",
                                                         "job-capacity",
                                                         "listen",
                                                         "tls",
                                                         "insecure",
                                                         "allow-other-users",
                                                         "connections-max",
                                                         "metrics",
                                                         "feature-cache",
                                                         "etcd",
                                                         "name",
                                                         "advertise",
                                                         "etcd-tls",
                                                         "repair-delay",
                                                         "move-rate",
                                                         "stay-when-drained"};

std::optional<std::uint32_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  if (const auto number = parse_integer<std::uint32_t>(text)) return number;
  fail(Errc::invalid_argument, "{} must be a whole number from 0, not {}.", variable, quote(text));
}

/// What stands in for the flags that are left out.
std::map<std::string, std::string> server_settings(const std::filesystem::path& config) {
  const Settings file = Settings::read(config);
  Settings::Section settings = file.section("");
  for (auto& [name, value] : settings) {
    if (std::ranges::count(setting_names, name) == 0) {
      fail(Errc::invalid_argument, "{}: {} is not a setting. `shoal serve --help` lists them.{}",
           printable(config.string()), quote(name), did_you_mean(name, setting_names));
    }
    if (name == "data" || name == "tls" || name == "etcd-tls") value = file.path("", name);
  }
  for (const std::string_view name : setting_names) {
    const std::string variable = "SHOAL_SERVER_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                                       std::string(name), {{"-", "_"}}));
    if (const char* value = std::getenv(variable.c_str())) settings[std::string(name)] = value;
  }
  return settings;
}

/// With no `peers`, any number of processes will do.
std::uint32_t launcher_rank(std::string_view peers) {
  for (const Launcher& launcher : launchers) {
    const auto rank = number_in(launcher.rank_variable);
    if (!rank) continue;
    if (peers.empty()) return *rank;
    const std::size_t servers = parse_addresses(peers).size();
    if (const auto size = number_in(launcher.size_variable); size && *size != servers) {
      fail(Errc::invalid_argument,
           "{}'s {} is {}, but the list of peers has {}. Start one process for each peer, or give "
           "each server its rank.",
           launcher.name, launcher.size_variable, *size, servers);
    }
    return *rank;
  }
  if (peers.empty())
    fail(Errc::invalid_argument, "{{rank}} needs srun or torchrun. Write a number in its place.");
  fail(Errc::invalid_argument,
       "--rank is required. Pass it, or start the servers with srun or torchrun.");
}

template <class Value>
void parse_setting(const std::string& name, const std::string& text, Value& value) {
  if constexpr (std::is_same_v<Value, bool>) {
    const std::string word = lowercase(text);
    if (!absl::SimpleAtob(word == "on" ? "1" : word == "off" ? "0" : word, &value))
      fail(Errc::invalid_argument, "The setting {} is true or false, not {}.", name, quote(text));
  } else if constexpr (std::is_integral_v<Value>) {
    const auto number = parse_integer<Value>(text);
    if (!number)
      fail(Errc::invalid_argument, "--{} takes a whole number from 0, not {}.", name, quote(text));
    value = *number;
  } else {
    value = text;
  }
}

void require_one_kind(const std::map<std::string, std::string>& flags) {
  const auto has = [&](const char* name) {
    return flags.contains(name) && !flags.at(name).empty();
  };
  const char* missing = !has("data")                    ? "--data"
                        : !has("peers") && !has("etcd") ? "--peers"
                        : has("etcd") && !has("listen") ? "--listen"
                                                        : nullptr;
  if (missing != nullptr) {
    fail(Errc::invalid_argument,
         "{} is required, as a server needs data and peers, or data, etcd and listen. Pass it, or "
         "set it in the --config file, above any [section].",
         missing);
  }
  if (has("etcd") && (has("peers") || has("rank")))
    fail(Errc::invalid_argument, "With --etcd, servers find each other. Drop --peers and --rank.");
  for (const char* name :
       {"name", "advertise", "etcd-tls", "repair-delay", "move-rate", "stay-when-drained"}) {
    if (has(name) && !has("etcd")) fail(Errc::invalid_argument, "--{} needs --etcd.", name);
  }
}

}  // namespace

ClusterServerOptions server_options(std::map<std::string, std::string> flags) {
  if (const char* file = std::getenv("SHOAL_SERVER_CONFIG")) flags.emplace("config", file);
  flags.merge(server_settings(flags["config"]));
  require_one_kind(flags);
  ClusterServerOptions options;
  const auto take = [&](const std::string& name, auto& value) {
    if (flags.contains(name)) parse_setting(name, flags[name], value);
  };
  take("peers", options.peers);
  take("etcd", options.etcd);
  if (!flags.contains("rank") && options.etcd.empty()) options.rank = launcher_rank(options.peers);
  take("rank", options.rank);
  for (const char* name : {"data", "listen", "advertise", "metrics"}) {
    if (flags[name].find("{rank}") == std::string::npos) continue;
    const std::uint32_t rank = options.etcd.empty() ? options.rank : launcher_rank("");
    absl::StrReplaceAll({{"{rank}", std::to_string(rank)}}, &flags[name]);
  }
  take("data", options.directory);
  take("replicas", options.replicas);
  take("partitions", options.partitions);
  take("threads", options.threads);
  take("listen", options.listen);
  take("tls", options.tls);
  take("insecure", options.insecure);
  take("allow-other-users", options.allow_other_users);
  take("connections-max", options.connections_max);
  take("config", options.config);
  take("job-capacity", options.job_capacity);
  take("metrics", options.metrics);
  take("feature-cache", options.feature_cache);
  take("name", options.name);
  take("advertise", options.advertise);
  take("etcd-tls", options.etcd_tls);
  take("repair-delay", options.repair_delay);
  take("move-rate", options.move_rate);
  take("stay-when-drained", options.stay_when_drained);
  return options;
}

}  // namespace shoal
