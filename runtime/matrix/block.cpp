#include "runtime/matrix/block.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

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
  return with_values([](auto values) {
    // Counted in the values' own type, a few thousand at a time, which any SIMD unit can do.
    using Value = typename decltype(values)::value_type;
    constexpr std::size_t lanes = 16;
    constexpr std::size_t stretch = 4096;
    std::uint64_t count = 0;
    for (; values.size() >= stretch; values = values.subspan(stretch)) {
      std::array<Value, lanes> counts{};
      for (std::size_t i = 0; i < stretch; i += lanes) {
        for (std::size_t lane = 0; lane < lanes; ++lane)
          counts[lane] += values[i + lane] != 0 ? Value{1} : Value{0};
      }
      count += static_cast<std::uint64_t>(std::reduce(counts.begin(), counts.end()));
    }
    for (const Value value : values) count += value != 0 ? 1 : 0;
    return count;
  });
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
