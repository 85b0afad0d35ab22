#pragma once

#include <cstdint>
#include <span>

#include "runtime/core/array.hpp"

namespace shoal {

/// A sum adds this many terms at a time, and then those sums, so that a hub loses little to
/// rounding.
inline constexpr std::size_t terms_at_once = 256;

/// Whether a row of this type starts with a float32 that its values are multiplied by.
[[nodiscard]] constexpr bool is_narrow(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::int8;
}

/// Weighted sums of rows that lie scattered in memory. This loop bounds propagation.
template <class T>
struct RowSums {
  std::span<const std::uint32_t> ends;  ///< Where the terms of each sum end.
  std::span<const char* const> rows;
  DType dtype = DType::float32;  ///< Of the rows: that of T, or for float a narrow one.
  const T* weights = nullptr;    ///< One for each term; null stands for ones.
  std::size_t width = 0;
  T* out = nullptr;
};

/// Gives the same bits on every processor, and for a column whatever the others are.
void sum_rows(const RowSums<float>& sums);
void sum_rows(const RowSums<double>& sums);

}  // namespace shoal
