#include "runtime/resources/detection.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal {
namespace {

/// The numbers that a file starts with. "max" and -1, which mean no limit, end them.
std::vector<double> numbers_in(const std::filesystem::path& path) {
  std::vector<double> numbers;
  std::ifstream file(path);
  for (double number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

void tighten(std::optional<double>& limit, double value) {
  limit = std::min(limit.value_or(value), value);
}

void read_group(const std::filesystem::path& group, CgroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    for (const double bytes : numbers_in(group / name)) tighten(limits.memory_bytes, bytes);
  }
  std::vector<double> quota = numbers_in(group / "cpu.max");
  for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"})
    std::ranges::copy(numbers_in(group / name), back_inserter(quota));
  if (quota.size() == 2) tighten(limits.cores, quota[0] / quota[1]);
}

}  // namespace

CgroupLimits CgroupLimits::read(const std::filesystem::path& membership,
                                const std::filesystem::path& root) {
  CgroupLimits limits;
  std::ifstream lines(membership);
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    // A container sees its own group as the root, whatever the path says.
    std::filesystem::path group = root / controllers;
    read_group(group, limits);
    for (const auto& step : std::filesystem::path(path).relative_path())
      read_group(group /= step, limits);
  }
  return limits;
}

std::uint64_t memory_limit_bytes() {
  std::uint64_t bytes = physical_memory_bytes();
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) bytes = std::min<std::uint64_t>(bytes, limit.rlim_cur);
  }
  const auto allowed = static_cast<double>(bytes);
  return static_cast<std::uint64_t>(
      std::min(allowed, CgroupLimits::read().memory_bytes.value_or(allowed)));
}

ResourceVector total_resources(const Settings& settings, std::size_t threads) {
  const CgroupLimits limits = CgroupLimits::read();
  const auto memory = static_cast<double>(physical_memory_bytes());
  const auto cores = static_cast<double>(std::min(threads, available_cores()));
  ResourceVector total;
  total.set(memory_resource,
            std::floor(std::min(memory, limits.memory_bytes.value_or(memory)) / (1 << 20)));
  total.set(vcores_resource, std::min(cores, std::ceil(limits.cores.value_or(cores))));
  for (const auto& [name, amount] : settings.section("resources")) {
    try {
      const std::string resource = resource_named(name);
      total.set(resource, parse_amount(resource, amount));
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", settings.place("resources", name), error.what());
    }
  }
  return total;
}

}  // namespace shoal
