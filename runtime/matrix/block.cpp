#include "runtime/matrix/block.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

template <class From, class To>
void convert(std::string_view from, To* to) {
  for (std::size_t i = 0; i < from.size() / sizeof(From); ++i) {
    From value;
    std::memcpy(&value, from.data() + i * sizeof value, sizeof value);
    to[i] = static_cast<To>(value);
  }
}

template <class To>
void convert_to(std::string_view from, DType type, To* to) {
  switch (type) {
    case DType::float16: return convert<_Float16>(from, to);
    case DType::float32: return convert<float>(from, to);
    case DType::float64: return convert<double>(from, to);
    case DType::int8: return convert<std::int8_t>(from, to);
    case DType::int16: return convert<std::int16_t>(from, to);
    case DType::int32: return convert<std::int32_t>(from, to);
    case DType::int64: return convert<std::int64_t>(from, to);
    case DType::uint8:
    case DType::boolean: return convert<std::uint8_t>(from, to);
    case DType::string: fail(Errc::type_mismatch, "A matrix holds numbers, not strings.");
  }
}

bool overflows_float32(std::span<const double> values) {
  std::size_t count = 0;
  for (const double value : values) {
    count += std::isinf(static_cast<float>(value)) != std::isinf(value) ? 1 : 0;
  }
  return count > 0;
}

}  // namespace

void convert_numbers(std::string_view from, DType from_type, std::byte* to, DType to_type) {
  if (to_type == DType::float32) return convert_to(from, from_type, reinterpret_cast<float*>(to));
  convert_to(from, from_type, reinterpret_cast<double*>(to));
}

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
    convert_numbers(bytes.chars(), own, values.data(), dtype);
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
