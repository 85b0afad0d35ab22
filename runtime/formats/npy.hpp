#pragma once

#include <functional>

#include "runtime/core/array.hpp"
#include "runtime/formats/input.hpp"

namespace shoal {

[[nodiscard]] bool is_npy(Input& input);

/// What comes before the rows in a .npy file. `type` is not a string.
[[nodiscard]] std::string npy_header(const ValueType& type, std::uint64_t rows);

/// Reads NumPy's .npy format, versions 1 to 3, in either order and either endianness. Unsigned
/// integers of more than a byte become signed ones that hold them.
class NpyReader {
 public:
  /// Reads the header.
  explicit NpyReader(Input& input);

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] const ValueType& type() const { return type_; }
  [[nodiscard]] std::uint64_t header_bytes() const { return header_bytes_; }
  [[nodiscard]] bool is_plain() const { return !big_endian_ && !fortran_order_; }

  /// Visits the rows in chunks, little-endian and in C order. Throws if the size is wrong.
  void for_each_chunk(const std::function<void(std::uint64_t first_row, const ArrayView&)>& visit);

 private:
  void parse_header(std::string_view header);
  [[nodiscard]] std::string_view take(std::uint64_t bytes);
  [[nodiscard]] std::string to_c_order(std::string_view bytes) const;
  [[nodiscard]] std::string widened(std::string_view bytes) const;
  [[nodiscard]] std::size_t stored_row_bytes() const {
    return type_.row_bytes() / size_of(type_.dtype) * stored_size_;
  }

  Input& input_;
  ValueType type_;
  std::uint64_t rows_ = 0;
  std::uint64_t header_bytes_ = 0;
  std::size_t stored_size_ = 0;  // Of an element.
  bool is_widened_ = false;
  bool big_endian_ = false;
  bool fortran_order_ = false;
};

}  // namespace shoal
