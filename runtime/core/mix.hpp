#pragma once

#include <cstdint>

namespace shoal {

inline constexpr std::uint64_t golden_gamma = 0x9E3779B97F4A7C15;

/// The SplitMix64 finaliser (Steele, Lea and Flood, 2014): a bijection that scatters every bit.
/// Stored hash tables and every random draw depend on it.
/// `x` is a uint64, or a vector of them.
[[gnu::always_inline]] constexpr void mix_in_place(auto& x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  x ^= x >> 31;
}

constexpr std::uint64_t mix(std::uint64_t x) {
  mix_in_place(x);
  return x;
}

/// Maps evenly spread `bits` onto [0, bound) with no division.
constexpr std::uint64_t scale(std::uint64_t bits, std::uint64_t bound) {
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(bits) * bound) >> 64);
}

}  // namespace shoal
