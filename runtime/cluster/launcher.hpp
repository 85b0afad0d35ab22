#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace shoal {

// For servers that a launcher, such as srun or torchrun, starts with one command line for all.

/// What stands in for the flags of `shoal serve` that are left out, by their names: the variables
/// SHOAL_SERVER_*, and else the top of the `config` file. Refuses any other name there.
[[nodiscard]] std::map<std::string, std::string> server_settings(
    const std::filesystem::path& config);

/// torchrun's RANK, or else Slurm's SLURM_PROCID. Throws Errc::invalid_argument if it is not a
/// number, or if its launcher did not start one process for each of `peers`.
[[nodiscard]] std::optional<std::uint32_t> launcher_rank(std::string_view peers);

/// `text` with the number in place of each "{rank}".
[[nodiscard]] std::string with_rank(const std::string& text, std::uint32_t rank);

}  // namespace shoal
