#pragma once

#include <filesystem>
#include <optional>

#include "runtime/resources/resource_vector.hpp"
#include "runtime/resources/settings.hpp"

namespace shoal {

/// The tightest limits of a process's control group and those above it, in either version of
/// cgroups.
struct CgroupLimits {
  std::optional<double> cores;
  std::optional<double> memory_bytes;

  [[nodiscard]] static CgroupLimits read(
      const std::filesystem::path& membership = "/proc/self/cgroup",
      const std::filesystem::path& root = "/sys/fs/cgroup");
};

/// What [resources] sets; and else the memory and the cores that this process may use, at most
/// `threads`.
[[nodiscard]] ResourceVector total_resources(const Settings& settings, std::size_t threads);

/// The least of the machine's memory, its cgroup's and the process's own limits.
[[nodiscard]] std::uint64_t memory_limit_bytes();

}  // namespace shoal
