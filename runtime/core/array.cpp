#include "runtime/core/array.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/core/bfloat16.hpp"
#include "runtime/core/error.hpp"

namespace shoal {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t bytes;
};

constexpr std::array<DTypeFacts, 11> dtypes{{{"bfloat16", 2},
                                             {"float16", 2},
                                             {"float32", 4},
                                             {"float64", 8},
                                             {"int8", 1},
                                             {"int16", 2},
                                             {"int32", 4},
                                             {"int64", 8},
                                             {"uint8", 1},
                                             {"bool", 1},
                                             {"string", 0}}};

template <class Float>
bool store_float(double value, std::byte* element) {
  const auto rounded = static_cast<Float>(value);
  std::memcpy(element, &rounded, sizeof rounded);
  return !std::isinf(static_cast<double>(rounded)) || std::isinf(value);
}

template <class Integer>
bool store_integer(std::int64_t value, std::byte* element) {
  const auto narrowed = static_cast<Integer>(value);
  std::memcpy(element, &narrowed, sizeof narrowed);
  return std::in_range<Integer>(value);
}

bool is_float(DType dtype) { return dtype <= DType::float64; }

bool store_as_float(double value, DType dtype, std::byte* element) {
  if (dtype == DType::bfloat16) return store_float<BFloat16>(value, element);
  if (dtype == DType::float16) return store_float<_Float16>(value, element);
  if (dtype == DType::float32) return store_float<float>(value, element);
  return store_float<double>(value, element);
}

/// Calls `use` with a zero of the C++ type.
auto with_number_type(DType dtype, const auto& use) {
  switch (dtype) {
    case DType::bfloat16: return use(BFloat16{});
    case DType::float16: return use(_Float16{});
    case DType::float32: return use(float{});
    case DType::float64: return use(double{});
    case DType::int8: return use(std::int8_t{});
    case DType::int16: return use(std::int16_t{});
    case DType::int32: return use(std::int32_t{});
    case DType::int64: return use(std::int64_t{});
    case DType::uint8:
    case DType::boolean: return use(std::uint8_t{});
    default: fail(Errc::type_mismatch, "This takes numbers, not strings.");
  }
}

template <class Float>
void round_all(std::string_view from, DType from_type, Float* to) {
  with_number_type(from_type, [=](auto value) {
    for (std::size_t i = 0; i < from.size() / sizeof value; ++i) {
      std::memcpy(&value, &from[i * sizeof value], sizeof value);
      to[i] = static_cast<Float>(value);
    }
  });
}

}  // namespace

std::string_view name_of(DType dtype) { return dtypes.at(static_cast<std::size_t>(dtype)).name; }

std::size_t size_of(DType dtype) { return dtypes.at(static_cast<std::size_t>(dtype)).bytes; }

DType dtype_named(std::string_view name) {
  const auto* const found = std::ranges::find(dtypes, name, &DTypeFacts::name);
  if (found == dtypes.end()) {
    fail(Errc::unsupported,
         "Features cannot hold {}. Convert the values to bfloat16, float16, float32, float64, "
         "int8, int16, int32, int64, uint8, bool or string.",
         quote(name));
  }
  return static_cast<DType>(found - dtypes.begin());
}

bool store_number(double value, DType dtype, std::byte* element) {
  if (is_float(dtype)) return store_as_float(value, dtype, element);
  return value == std::trunc(value) && value >= -0x1p63 && value < 0x1p63 &&
         store_number(static_cast<std::int64_t>(value), dtype, element);
}

bool store_number(std::int64_t value, DType dtype, std::byte* element) {
  switch (dtype) {
    case DType::int8: return store_integer<std::int8_t>(value, element);
    case DType::int16: return store_integer<std::int16_t>(value, element);
    case DType::int32: return store_integer<std::int32_t>(value, element);
    case DType::int64: return store_integer<std::int64_t>(value, element);
    case DType::uint8: return store_integer<std::uint8_t>(value, element);
    case DType::boolean: return store_integer<std::uint8_t>(value, element) && value <= 1;
    case DType::string: return false;
    default: return store_as_float(static_cast<double>(value), dtype, element);
  }
}

bool convert_value(std::string_view from, DType from_type, DType to_type, std::string& to) {
  return with_number_type(from_type, [&]<class Stored>(Stored value) {
    using Wide = std::conditional_t<std::is_integral_v<Stored>, std::int64_t, double>;
    const std::size_t count = from.size() / sizeof value;
    to.resize(count * size_of(to_type));
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(&value, &from[i * sizeof value], sizeof value);
      auto* element = reinterpret_cast<std::byte*>(&to[i * size_of(to_type)]);
      if (!store_number(Wide{+value}, to_type, element)) return false;
    }
    return true;
  });
}

void round_to_floats(std::string_view from, DType from_type, std::byte* to, DType to_type) {
  if (to_type == DType::float32) return round_all(from, from_type, reinterpret_cast<float*>(to));
  round_all(from, from_type, reinterpret_cast<double*>(to));
}

std::size_t ValueType::row_bytes() const {
  std::size_t bytes = size_of(dtype);
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      return std::numeric_limits<std::size_t>::max();
    }
  }
  return bytes;
}

std::string ValueType::to_string() const {
  if (shape.empty()) return std::string(name_of(dtype));
  return fmt::format("{}[{}]", name_of(dtype), fmt::join(shape, ", "));
}

}  // namespace shoal
