#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace shoal {

// For servers that a launcher, such as srun or torchrun, starts with one command line for all.

/// The rank of a server that was given none: from SHOAL_SERVER_RANK, the `config` file if there is
/// one, torchrun's RANK or Slurm's SLURM_PROCID, in that order. Throws Errc::invalid_argument if it
/// is not a number, or if its launcher did not start one process for each of `peers`.
[[nodiscard]] std::optional<std::uint32_t> find_rank(std::string_view peers,
                                                     const std::filesystem::path& config);

/// `text` with the number in place of each "{rank}".
[[nodiscard]] std::string with_rank(const std::string& text, std::uint32_t rank);

}  // namespace shoal
