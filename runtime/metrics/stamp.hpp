#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace shoal {

/// Microseconds since any fixed moment. It never goes back.
using Clock = std::function<std::uint64_t()>;

[[nodiscard]] inline std::uint64_t steady_microseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(duration_cast<std::chrono::microseconds>(now).count());
}

struct Stamp {
  std::uint64_t sequence = 0;
  std::uint64_t time_us = 0;
};

}  // namespace shoal
