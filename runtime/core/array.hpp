#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/buffer.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

/// Element types. Manifests store their names, so a name never changes.
enum class DType : std::uint8_t {
  bfloat16,
  float16,
  float32,
  float64,
  int8,
  int16,
  int32,
  int64,
  uint8,
  boolean,
  string,
};

/// NumPy's name for the type, or "string".
[[nodiscard]] std::string_view name_of(DType dtype);
[[nodiscard]] DType dtype_named(std::string_view name);

/// Bytes in one element; 0 for strings.
[[nodiscard]] std::size_t size_of(DType dtype);

/// Writes `value` as one element. False if the type cannot hold it: a float may be rounded, but
/// not overflow; any other type must hold it exactly.
[[nodiscard]] bool store_number(double value, DType dtype, std::byte* element);
[[nodiscard]] bool store_number(std::int64_t value, DType dtype, std::byte* element);

/// Replaces `to` with the numbers of `from` in another type. False if store_number refuses one.
[[nodiscard]] bool convert_value(std::string_view from, DType from_type, DType to_type,
                                 std::string& to);

/// Writes the numbers of `from` as float32 or float64, with no check for overflow.
void round_to_floats(std::string_view from, DType from_type, std::byte* to, DType to_type);

/// What one node or edge holds for a feature. A string is a scalar of any length.
struct ValueType {
  DType dtype = DType::float32;
  std::vector<std::uint64_t> shape = {};

  [[nodiscard]] bool is_string() const { return dtype == DType::string; }
  /// 0 for strings. Saturates instead of overflowing.
  [[nodiscard]] std::size_t row_bytes() const;
  /// The numbers in a row. Not for strings.
  [[nodiscard]] std::size_t width() const { return row_bytes() / size_of(dtype); }
  /// Such as "float32[3, 4]".
  [[nodiscard]] std::string to_string() const;
  bool operator==(const ValueType&) const = default;
};

/// Rows of values in memory that someone else owns.
class ArrayView {
 public:
  /// For strings, row i is bytes[offsets[i], offsets[i + 1]).
  ArrayView(ValueType type, std::size_t rows, const void* bytes,
            const std::uint64_t* offsets = nullptr)
      : type_(std::move(type)),
        rows_(rows),
        row_bytes_(type_.row_bytes()),
        bytes_(static_cast<const char*>(bytes)),
        offsets_(offsets) {}

  explicit ArrayView(const StringList& strings)
      : ArrayView({DType::string}, strings.size(), strings.bytes().data(),
                  strings.offsets().data()) {}

  [[nodiscard]] const ValueType& type() const { return type_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }

  /// The bytes of one row.
  [[nodiscard]] std::string_view operator[](std::size_t row) const {
    if (type_.is_string()) return {bytes_ + offsets_[row], offsets_[row + 1] - offsets_[row]};
    return {bytes_ + row * row_bytes_, row_bytes_};
  }

 private:
  ValueType type_;
  std::size_t rows_;
  std::size_t row_bytes_;
  const char* bytes_;
  const std::uint64_t* offsets_;
};

/// Rows of values, with their memory.
struct Array {
  ValueType type;
  std::size_t rows = 0;
  Buffer bytes = {};
  Buffer offsets = {};  ///< Strings only: rows + 1 of uint64.

  /// An array whose row i holds the bytes that `row_at(i)` returns as a string_view.
  template <class RowAt>
  [[nodiscard]] static Array collect(const ValueType& type, std::size_t rows, RowAt row_at) {
    Array array{type, rows};
    std::size_t total = rows * type.row_bytes();
    if (type.is_string()) {
      array.offsets = Buffer::of<std::uint64_t>(rows + 1);
      const auto ends = array.offsets.as<std::uint64_t>();
      ends[0] = 0;
      for (std::size_t i = 0; i < rows; ++i) ends[i + 1] = total += row_at(i).size();
    }
    array.bytes = Buffer::allocate(total);
    char* next = array.bytes.as<char>().data();
    for (std::size_t i = 0; i < rows; ++i) next = std::ranges::copy(row_at(i), next).out;
    return array;
  }

  [[nodiscard]] ArrayView view() const {
    return {type, rows, bytes.data(), offsets.as<const std::uint64_t>().data()};
  }
};

struct NamedArray {
  std::string name;
  Array values;
};

}  // namespace shoal
