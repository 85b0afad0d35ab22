#pragma once

#include <string_view>

#include "runtime/core/buffer.hpp"

namespace shoal {

/// Memory that is the same for all of this user's processes that ask for this name and size. It
/// starts as zeros, takes room only where it is written, and is freed when the last of them drops
/// it or dies. Where the system allows no shared memory, it is this process's own.
[[nodiscard]] Buffer shared_memory(std::string_view name, std::size_t bytes);

}  // namespace shoal
