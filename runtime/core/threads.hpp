#pragma once

#include <cstddef>

namespace shoal {

/// Throws Errc::insufficient_resources unless this process can start so many more threads. It is
/// for libraries that cannot recover from a failure to start one.
void require_room_for_threads(std::size_t count);

}  // namespace shoal
