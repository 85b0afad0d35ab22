#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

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

/// The cores that this process may run on, or its cgroup's quota, rounded up, if that is less.
[[nodiscard]] std::size_t available_cores();

[[nodiscard]] std::uint64_t physical_memory_bytes();

/// The least of the machine's memory, its cgroup's, the process's own limits and
/// SHOAL_MEMORY_LIMIT.
[[nodiscard]] std::uint64_t memory_limit_bytes();

/// How much more this process may map under `ulimit -v`.
[[nodiscard]] std::uint64_t free_address_bytes();

/// How much this process may still write to a file in `directory`.
[[nodiscard]] std::uint64_t free_disk_bytes(const std::filesystem::path& directory);

/// A default budget: `usual_bytes`, or an eighth of the memory limit if that is less. The limit is
/// read once.
[[nodiscard]] std::uint64_t default_budget(std::uint64_t usual_bytes);

/// Differs between machines, and between two boots of one. Containers share their host's.
[[nodiscard]] const std::string& boot_id();

/// This process's, mapped files included.
[[nodiscard]] std::uint64_t resident_bytes();

/// What has been fetched from disks for this thread so far.
[[nodiscard]] std::uint64_t thread_disk_bytes();

}  // namespace shoal
