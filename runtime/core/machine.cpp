#include "runtime/core/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <vector>

#include "runtime/core/error.hpp"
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

std::uint64_t soft_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

std::uint64_t stated_memory_limit() try {
  const char* text = std::getenv("SHOAL_MEMORY_LIMIT");
  if (text == nullptr || *text == '\0') return RLIM_INFINITY;
  const std::uint64_t bytes = parse_byte_size(text);
  if (bytes < (std::uint64_t{16} << 20)) fail(Errc::invalid_argument, "Give at least 16Mi.");
  return bytes;
} catch (const Error& error) {
  fail(error.code(), "SHOAL_MEMORY_LIMIT: {}", error.what());
}

struct MemoryUse {
  std::uint64_t mapped_bytes;
  std::uint64_t resident_bytes;
};

MemoryUse memory_use() {
  std::uint64_t mapped_pages = 0;
  std::uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  return {mapped_pages * page_bytes, resident_pages * page_bytes};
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

std::size_t available_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const double allowed = std::max(1, CPU_COUNT(&cores));
  return static_cast<std::size_t>(
      std::min(allowed, std::ceil(CgroupLimits::read().cores.value_or(allowed))));
}

std::uint64_t physical_memory_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

std::uint64_t memory_limit_bytes() {
  const auto allowed =
      static_cast<double>(std::min({physical_memory_bytes(), soft_limit(RLIMIT_AS),
                                    soft_limit(RLIMIT_DATA), stated_memory_limit()}));
  return static_cast<std::uint64_t>(
      std::min(allowed, CgroupLimits::read().memory_bytes.value_or(allowed)));
}

std::uint64_t free_address_bytes() {
  const std::uint64_t limit = soft_limit(RLIMIT_AS);
  return limit == RLIM_INFINITY ? limit : limit - std::min(limit, memory_use().mapped_bytes);
}

std::uint64_t free_disk_bytes(const std::filesystem::path& directory) {
  std::error_code is_unknown;  // The space is then the largest there can be.
  return std::min<std::uint64_t>(space(directory, is_unknown).available, soft_limit(RLIMIT_FSIZE));
}

std::uint64_t default_budget(std::uint64_t usual_bytes) {
  static const std::uint64_t limit = memory_limit_bytes();
  return std::min(usual_bytes, limit / 8);
}

const std::string& boot_id() {
  static const std::string id = [] {
    std::string text;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> text;
    return text;
  }();
  return id;
}

std::uint64_t resident_bytes() { return memory_use().resident_bytes; }

std::uint64_t thread_disk_bytes() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return static_cast<std::uint64_t>(usage.ru_inblock) * 512;
}

}  // namespace shoal
