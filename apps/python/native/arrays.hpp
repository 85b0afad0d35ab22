#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>

#include "runtime/graph/key.hpp"
#include "runtime/sampling/batch.hpp"

namespace shoal::python {

namespace nb = nanobind;

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
[[nodiscard]] std::span<const T> to_span(const Vector<T>& vector) {
  return {vector.data(), vector.size()};
}

template <class T>
[[nodiscard]] std::vector<T> to_vector(const Vector<T>& vector) {
  return {vector.data(), vector.data() + vector.size()};
}

[[nodiscard]] StringList to_strings(const nb::list& strings);

/// Rows that Python passes in: a NumPy array's own memory, or a copy of a list of strings.
/// Readable without the GIL.
class Values {
 public:
  Values(std::string_view dtype, const std::vector<std::uint64_t>& shape,
         Vector<std::uint8_t> bytes);
  explicit Values(const nb::list& strings) : strings_(to_strings(strings)) {}

  [[nodiscard]] ArrayView view() const {
    return strings_ ? ArrayView(*strings_) : ArrayView(type_, rows_, bytes_.data());
  }

 private:
  std::optional<StringList> strings_;
  ValueType type_;
  std::size_t rows_ = 0;
  Vector<std::uint8_t> bytes_;
};

// NumPy arrays made here share the buffer, which goes back to its pool when the last is dropped.

/// A one-dimensional array, or None for a buffer that was never filled.
[[nodiscard]] nb::object to_numpy(const Buffer& buffer, DType dtype);
/// A copy.
[[nodiscard]] nb::object to_int64(std::span<const std::uint64_t> values);
/// Strings become a list.
[[nodiscard]] nb::object to_python(const Array& array);
[[nodiscard]] nb::dict to_python(const std::vector<NamedArray>& arrays);
[[nodiscard]] nb::object to_python(const Batch& batch);

}  // namespace shoal::python
