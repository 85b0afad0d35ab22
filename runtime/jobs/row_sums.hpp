#pragma once

#include <cstdint>
#include <span>

namespace shoal {

/// A sum adds this many terms at a time, and then those sums, so that a hub loses little to
/// rounding.
inline constexpr std::size_t terms_at_once = 256;

/// Weighted sums of rows that lie scattered in memory. This loop bounds propagation.
template <class T>
struct RowSums {
  std::span<const std::uint32_t> ends;  ///< Where the terms of each sum end.
  std::span<const T* const> rows;
  const T* scales = nullptr;  ///< One for each term; null stands for ones.
  std::size_t width = 0;
  T* out = nullptr;
};

/// Gives the same bits on every processor.
void sum_rows(const RowSums<float>& sums);
void sum_rows(const RowSums<double>& sums);

}  // namespace shoal
