#pragma once

#include <cstring>
#include <vector>

#include "runtime/formats/arrow_abi.hpp"

namespace shoal {

/// Element `index` of one of an array's buffers, which need not be aligned.
template <class T>
[[nodiscard]] T arrow_element(const ArrowArray& array, int buffer, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(array.buffers[buffer]) + index * sizeof(T),
              sizeof(T));
  return value;
}

[[nodiscard]] inline bool arrow_bit(const ArrowArray& array, int buffer, std::int64_t index) {
  return (arrow_element<std::uint8_t>(array, buffer, index / 8) >> (index % 8) & 1) != 0;
}

/// The slots of an Arrow array that some rows come from: a range, or any that were picked.
struct ArrowSlots {
  std::size_t count = 0;
  std::int64_t first = 0;                 ///< Added to each.
  std::vector<std::int64_t> picked = {};  ///< Empty for a range.
  std::vector<char> missing = {};         ///< Empty if all have a value.

  [[nodiscard]] bool is_range() const { return picked.empty(); }
  [[nodiscard]] bool has(std::size_t i) const { return missing.empty() || missing[i] == 0; }
  /// Where has(i) is false, the slot may hold anything, or lie outside the array.
  [[nodiscard]] std::int64_t operator[](std::size_t i) const {
    return first + (is_range() ? static_cast<std::int64_t>(i) : picked[i]);
  }

  void mark_missing(std::size_t i) {
    missing.resize(count);
    missing[i] = 1;
  }

  /// Applies the array's own offset and its nulls, so that the slots index its buffers.
  void enter(const ArrowArray& array) {
    first += array.offset;
    if (count == 0 || array.null_count == 0 || array.buffers[0] == nullptr) return;
    for (std::size_t i = 0; i < count; ++i) {
      if (has(i) && !arrow_bit(array, 0, (*this)[i])) mark_missing(i);
    }
  }
};

}  // namespace shoal
