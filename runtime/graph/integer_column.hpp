#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "runtime/core/column.hpp"

namespace shoal {

/// Unsigned integers, in 32 bits each if all of them fit and in 64 otherwise.
struct IntegerColumn {
  Column column;
  bool wide = false;

  [[nodiscard]] static bool needs_width(std::uint64_t value) {
    return value > std::numeric_limits<std::uint32_t>::max();
  }

  [[nodiscard]] std::size_t size() const { return column.bytes() / (wide ? 8 : 4); }

  /// Calls `use` with all values, as a span of either width.
  template <class Use>
  void visit(Use use) const {
    if (wide) {
      use(column.all<std::uint64_t>());
    } else {
      use(column.all<std::uint32_t>());
    }
  }
};

/// Reads an IntegerColumn for the length of one call.
class IntegerView {
 public:
  explicit IntegerView(const IntegerColumn& integers)
      : bytes_(integers.column.view<std::byte>()), shift_(integers.wide ? 3 : 2) {}

  [[nodiscard]] std::uint64_t operator[](std::size_t i) const {
    return shift_ == 3 ? load<std::uint64_t>(i) : load<std::uint32_t>(i);
  }

  void start_fetching(std::size_t i) const { bytes_.start_fetching(i << shift_); }
  void prefetch(std::size_t i) const { bytes_.prefetch(i << shift_); }

  void copy(std::size_t first, std::size_t count, std::uint64_t* to) const {
    const std::byte* const values = bytes_.range(first << shift_, count << shift_);
    if (shift_ == 3) {
      std::copy_n(reinterpret_cast<const std::uint64_t*>(values), count, to);
    } else {
      std::copy_n(reinterpret_cast<const std::uint32_t*>(values), count, to);
    }
  }

  [[nodiscard]] bool contains(std::size_t first, std::size_t count, std::uint64_t value) const {
    if (shift_ == 3) return contains_as(first, count, value);
    return !IntegerColumn::needs_width(value) &&
           contains_as(first, count, static_cast<std::uint32_t>(value));
  }

 private:
  template <class T>
  [[nodiscard]] T load(std::size_t i) const {
    return *reinterpret_cast<const T*>(bytes_.range(i * sizeof(T), sizeof(T)));
  }

  template <class T>
  [[nodiscard]] bool contains_as(std::size_t first, std::size_t count, T value) const {
    const auto* values =
        reinterpret_cast<const T*>(bytes_.range(first * sizeof(T), count * sizeof(T)));
    // With no early exit, the compiler compares many at once.
    T matches = 0;
    for (std::size_t i = 0; i < count; ++i) matches |= values[i] == value ? 1 : 0;
    return matches != 0;
  }

  ColumnView<std::byte> bytes_;
  std::size_t shift_;
};

/// The OR of `values`: a cheap bound with as many bits as the largest.
[[nodiscard]] inline std::uint64_t bit_bound(std::span<const std::uint64_t> values) {
  std::uint64_t bound = 0;
  for (const std::uint64_t value : values) bound |= value;
  return bound;
}

}  // namespace shoal
