#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace shoal {

/// The upper half of a float32.
class BFloat16 {
 public:
  BFloat16() = default;

  /// Rounds to the nearest, and a tie to the even one.
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = wide + 0x7fff + (wide >> 16 & 1);
    // A NaN whose low half is dropped could turn into an infinity.
    const bool loses_nan = std::isnan(value) && (wide & 0xffff) != 0;
    bits_ = static_cast<std::uint16_t>(loses_nan ? wide >> 16 | 0x40 : rounded >> 16);
  }

  operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_;
};

}  // namespace shoal
