#include "runtime/matrix/block.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

bool overflows_float32(std::span<const double> values) {
  std::size_t count = 0;
  for (const double value : values) {
    count += std::isinf(static_cast<float>(value)) != std::isinf(value) ? 1 : 0;
  }
  return count > 0;
}

}  // namespace

std::uint64_t MatrixBlock::count_nonzeros() const {
  if (is_sparse()) {
    return static_cast<std::uint64_t>(
        std::ranges::count_if(cells(), [](const Cell& cell) { return cell.value != 0; }));
  }
  // By their bits, which any SIMD unit can compare. The sign is shifted out.
  std::uint32_t count = 0;
  if (form == Form::float32) {
    for (const float value : bytes.as<const float>())
      count += std::bit_cast<std::uint32_t>(value) << 1 != 0 ? 1 : 0;
  } else {
    for (const double value : bytes.as<const double>()) {
      const auto bits = std::bit_cast<std::uint64_t>(value);
      count += (static_cast<std::uint32_t>(bits >> 32) << 1 | static_cast<std::uint32_t>(bits)) != 0
                   ? 1
                   : 0;
    }
  }
  return count;
}

Buffer MatrixBlock::dense(DType dtype, BufferPool& pool) const {
  const DType own = form == Form::float32 ? DType::float32 : DType::float64;
  if (!is_sparse() && dtype == own) return bytes;
  const std::size_t size = size_of(dtype);
  Buffer values = pool.take(rows * columns * size);
  if (!is_sparse() && (dtype == DType::float64 ||
                       (dtype == DType::float32 && !overflows_float32(bytes.as<const double>())))) {
    round_to_floats(bytes.chars(), own, values.data(), dtype);
    return values;
  }
  std::ranges::fill(values.as<char>(), 0);
  for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
    if (store_number(value, dtype, values.data() + (row * columns + column) * size)) return;
    fail(Errc::type_mismatch, "The matrix has the value {}, which {} cannot hold. Use float64.",
         value, name_of(dtype));
  });
  return values;
}

}  // namespace shoal
