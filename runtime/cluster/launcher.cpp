#include "runtime/cluster/launcher.hpp"

#include <absl/strings/str_replace.h>
#include <array>
#include <cstdlib>

#include "runtime/cluster/address.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/numbers.hpp"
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

std::uint32_t whole_number(std::string_view place, std::string_view text) {
  if (const auto number = parse_integer<std::uint32_t>(text)) return *number;
  fail(Errc::invalid_argument, "{} must be a whole number from 0, not {}.", place, quote(text));
}

std::optional<std::uint32_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  return whole_number(variable, text);
}

}  // namespace

std::optional<std::uint32_t> find_rank(std::string_view peers,
                                       const std::filesystem::path& config) {
  if (const auto rank = number_in("SHOAL_SERVER_RANK")) return rank;
  const Settings settings = Settings::read(config);
  if (const auto text = settings.text("", "rank"))
    return whole_number(settings.place("", "rank"), *text);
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
