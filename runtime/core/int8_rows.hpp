#pragma once

#include <span>

#include "runtime/core/array.hpp"

// A row of floats in a byte each: a float32 scale, and then for each value an int8 to multiply it
// by. The scale has 16 significant bits, so each product is exact in float32, and a row that is
// widened to float32 and stored again keeps its bytes.

namespace shoal {

[[nodiscard]] constexpr std::size_t int8_row_bytes(std::size_t values) {
  return sizeof(float) + values;
}

/// False if a value is NaN or infinite.
[[nodiscard]] bool quantize_row(std::span<const float> values, char* row);

/// A row in which every value is exactly `value`, whatever that is.
void fill_int8_row(float value, std::size_t values, char* row);

using WidenRow = void (*)(const char* row, std::size_t values, char* to);

/// The fastest function that this processor has. All give the same bytes. `dtype` is float32,
/// float16 or bfloat16.
[[nodiscard]] WidenRow row_widener(DType dtype, std::size_t values);

}  // namespace shoal
