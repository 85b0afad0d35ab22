#include "runtime/resources/detection.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "runtime/core/machine.hpp"

namespace shoal {

ResourceVector total_resources(const Settings& settings, std::size_t threads) {
  const CgroupLimits limits = CgroupLimits::read();
  const auto memory = static_cast<double>(physical_memory_bytes());
  ResourceVector total;
  total.set(memory_resource,
            std::floor(std::min(memory, limits.memory_bytes.value_or(memory)) / (1 << 20)));
  total.set(vcores_resource, static_cast<double>(std::min(threads, available_cores())));
  const ResourceVector declared = settings.amounts("resources");
  for (const auto& [name, amount] : declared.amounts()) total.set(name, amount);
  return total;
}

}  // namespace shoal
