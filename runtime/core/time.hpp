#pragma once

#include <chrono>

namespace shoal {

using SteadyClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

}  // namespace shoal
