#pragma once

#include "runtime/resources/resource_vector.hpp"
#include "runtime/resources/settings.hpp"

namespace shoal {

/// The sizes that a server's leases come in, as in YARN. A resource that one of these leaves out
/// has no such rule.
struct AllocationRules {
  ResourceVector minimum = {};
  ResourceVector maximum = {};
  ResourceVector increment = {};

  /// From the sections of those names, such as [minimum-allocation].
  [[nodiscard]] static AllocationRules read(const Settings& settings);

  /// Raises each amount to its minimum, rounds it up to its increment, and caps it at its maximum.
  /// Throws Errc::insufficient_resources if it asks for more than that, for the holder would use
  /// what it had not been granted.
  [[nodiscard]] ResourceVector normalize(ResourceVector need) const;
};

}  // namespace shoal
