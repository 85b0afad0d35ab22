#include "runtime/resources/allocation_rules.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.hpp"

namespace shoal {

AllocationRules AllocationRules::read(const Settings& settings) {
  AllocationRules rules{settings.amounts("minimum-allocation"),
                        settings.amounts("maximum-allocation"),
                        settings.amounts("increment-allocation")};
  for (const auto& [name, most] : rules.maximum.amounts()) {
    if (rules.minimum[name] <= most) continue;
    fail(Errc::invalid_argument, "{} is {}, which is below the minimum of {}.",
         settings.place("maximum-allocation", name), most, rules.minimum[name]);
  }
  return rules;
}

ResourceVector AllocationRules::normalize(ResourceVector need) const {
  constexpr double rounding = 1e-9;  // 0.3 / 0.1 is not quite 3.
  const ResourceVector asked = need;
  for (const auto& [name, least] : minimum.amounts()) {
    if (need[name] < least) need.set(name, least);
  }
  for (const auto& [name, step] : increment.amounts()) {
    if (step > 0 && need[name] > 0)
      need.set(name, std::max(std::ceil(need[name] / step - rounding), 1.0) * step);
  }
  for (const auto& [name, most] : maximum.amounts()) {
    if (asked[name] > most) {
      fail(Errc::insufficient_resources,
           "A task needs {}, but the server's maximum allocation is {}. Ask for less, or raise "
           "that.",
           asked.only(name).to_string(), maximum.only(name).to_string());
    }
    if (need[name] > most) need.set(name, most);
  }
  return need;
}

}  // namespace shoal
