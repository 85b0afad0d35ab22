#include "runtime/resources/detection.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal {

ResourceVector total_resources(const Settings& settings, std::size_t threads) {
  const CgroupLimits limits = CgroupLimits::read();
  const auto memory = static_cast<double>(physical_memory_bytes());
  ResourceVector total;
  total.set(memory_resource,
            std::floor(std::min(memory, limits.memory_bytes.value_or(memory)) / (1 << 20)));
  total.set(vcores_resource, static_cast<double>(std::min(threads, available_cores())));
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
