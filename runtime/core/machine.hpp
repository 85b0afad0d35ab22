#pragma once

#include <cstddef>
#include <cstdint>

namespace shoal {

/// The cores that this process may run on.
[[nodiscard]] std::size_t available_cores();

[[nodiscard]] std::uint64_t physical_memory_bytes();

/// This process's, mapped files included.
[[nodiscard]] std::uint64_t resident_bytes();

}  // namespace shoal
