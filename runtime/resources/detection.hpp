#pragma once

#include "runtime/resources/resource_vector.hpp"
#include "runtime/resources/settings.hpp"

namespace shoal {

/// What [resources] sets; and else the memory and the cores that this process may use, at most
/// `threads`.
[[nodiscard]] ResourceVector total_resources(const Settings& settings, std::size_t threads);

}  // namespace shoal
