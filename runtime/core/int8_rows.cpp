#include "runtime/core/int8_rows.hpp"

#include <cmath>
#include <type_traits>

#include "runtime/core/bfloat16.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace shoal {
namespace {

float scale_of(const char* row) {
  float scale = 0;
  std::memcpy(&scale, row, sizeof scale);
  return scale;
}

template <class Float>
void widen_plainly(const char* row, std::size_t values, char* to) {
  const float scale = scale_of(row);
  for (std::size_t i = 0; i < values; ++i) {
    const Float value(scale * static_cast<float>(static_cast<std::int8_t>(row[sizeof scale + i])));
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
}

#if defined(__x86_64__)
// In both, the last step overlaps the one before it, so that no values are left over.

template <class Float>
[[gnu::target("avx2,f16c")]] void widen_by_8(const char* row, std::size_t values, char* to) {
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  const float scale = scale_of(row);
  for (std::size_t next = 0; next < values; next += 8) {
    const std::size_t i = std::min(next, values - 8);
    const __m256 wide =
        scale * _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(row + sizeof scale + i)));
    if constexpr (std::is_same_v<Float, float>) {
      std::memcpy(to + 4 * i, &wide, sizeof wide);
    } else if constexpr (std::is_same_v<Float, _Float16>) {
      const __m128i halves = _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT);
      std::memcpy(to + 2 * i, &halves, sizeof halves);
    } else {
      const auto bits = reinterpret_cast<Words>(wide);
      const auto rounded = reinterpret_cast<__m256i>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
      const __m128i halves =
          _mm_packus_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
      std::memcpy(to + 2 * i, &halves, sizeof halves);
    }
  }
}

template <class Float>
[[gnu::target("avx512f")]] void widen_by_16(const char* row, std::size_t values, char* to) {
  using Words [[gnu::vector_size(64)]] = std::uint32_t;
  // The forms with no mask make g++ 12 warn of a value that they leave undefined on purpose.
  constexpr __mmask16 all = 0xffff;
  const float scale = scale_of(row);
  for (std::size_t next = 0; next < values; next += 16) {
    const std::size_t i = std::min(next, values - 16);
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(row + sizeof scale + i));
    const __m512 wide =
        scale * _mm512_maskz_cvtepi32_ps(all, _mm512_maskz_cvtepi8_epi32(all, bytes));
    if constexpr (std::is_same_v<Float, float>) {
      std::memcpy(to + 4 * i, &wide, sizeof wide);
    } else if constexpr (std::is_same_v<Float, _Float16>) {
      const __m256i halves = _mm512_maskz_cvtps_ph(all, wide, _MM_FROUND_TO_NEAREST_INT);
      std::memcpy(to + 2 * i, &halves, sizeof halves);
    } else {
      const auto bits = reinterpret_cast<Words>(wide);
      const __m256i halves = _mm512_maskz_cvtepi32_epi16(
          all, reinterpret_cast<__m512i>((bits + 0x7fff + (bits >> 16 & 1)) >> 16));
      std::memcpy(to + 2 * i, &halves, sizeof halves);
    }
  }
}
#endif

template <class Float>
WidenRow widener_to([[maybe_unused]] std::size_t values) {
#if defined(__x86_64__)
  if (values >= 16 && __builtin_cpu_supports("avx512f")) return widen_by_16<Float>;
  if (values >= 8 && __builtin_cpu_supports("avx2")) return widen_by_8<Float>;
#endif
  return widen_plainly<Float>;
}

}  // namespace

bool quantize_row(std::span<const float> values, char* row) {
  // Compared as integers, an infinity or a NaN is larger than any number.
  std::uint32_t largest = 0;
  for (const float value : values)
    largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(value)));
  if (!std::isfinite(std::bit_cast<float>(largest))) return false;
  // Rounded down, so that no value grows past what its type holds. A subnormal would lose bits.
  const float exact = std::max(std::bit_cast<float>(largest) / 127, 0x1p-126F);
  const auto scale = std::bit_cast<float>(std::bit_cast<std::uint32_t>(exact) & ~0xffU);
  std::memcpy(row, &scale, sizeof scale);
  constexpr float rounder = 0x1.8p23F;  // Adding it leaves no room for a fraction.
  for (std::size_t i = 0; i < values.size(); ++i)
    row[sizeof scale + i] =
        static_cast<char>(static_cast<int>(values[i] / scale + rounder - rounder));
  return true;
}

void fill_int8_row(float value, std::size_t values, char* row) {
  std::memcpy(row, &value, sizeof value);
  std::fill_n(row + sizeof value, values, 1);
}

WidenRow row_widener(DType dtype, std::size_t values) {
  if (dtype == DType::bfloat16) return widener_to<BFloat16>(values);
  return dtype == DType::float16 ? widener_to<_Float16>(values) : widener_to<float>(values);
}

}  // namespace shoal
