#pragma once

#include <cmath>
#include <cstdint>
#include <random>

#include "runtime/core/mix.hpp"

namespace shoal {

/// Counter-based randomness: a draw is a function of the path of `with` calls and of its index,
/// never of the thread that asks or of what was drawn before.
class Draws {
 public:
  explicit constexpr Draws(std::uint64_t seed) : state_(mix(seed + golden_gamma)) {}

  /// The independent draws for one value of the next coordinate, such as a hop or a key.
  [[nodiscard]] constexpr Draws with(std::uint64_t coordinate) const {
    return Draws(state_ ^ coordinate);
  }

  [[nodiscard]] constexpr std::uint64_t bits(std::uint64_t index) const {
    return mix(state_ + (index + 1) * golden_gamma);
  }

  /// Uniform on [0, bound), to within bound / 2^64.
  [[nodiscard]] constexpr std::uint64_t below(std::uint64_t bound, std::uint64_t index) const {
    return scale(bits(index), bound);
  }

  /// Uniform on the open interval (0, 1).
  [[nodiscard]] constexpr double unit(std::uint64_t index) const { return to_unit(bits(index)); }

  /// Items in order of this key are as if drawn one by one, by weight (Efraimidis and Spirakis,
  /// 2006).
  [[nodiscard]] double exponential(double weight, std::uint64_t index) const {
    return -std::log(unit(index)) / weight;
  }

  [[nodiscard]] static constexpr double to_unit(std::uint64_t bits) {
    return static_cast<double>(static_cast<std::int64_t>(bits >> 11 | 1)) * 0x1p-53;
  }

 private:
  std::uint64_t state_;
};

/// The first coordinate of every draw, which keeps uses of one seed apart.
enum class Purpose : std::uint8_t {
  batch,
  shuffle,
  one_hop,
  random_nodes,
  negatives,
  pools,
  walks,
  layers,
  history
};

[[nodiscard]] constexpr Draws draws_for(Purpose purpose, std::uint64_t seed) {
  return Draws(seed).with(static_cast<std::uint64_t>(purpose));
}

/// A seed for a call that was given none.
[[nodiscard]] inline std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

}  // namespace shoal
