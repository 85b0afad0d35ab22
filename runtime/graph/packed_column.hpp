#pragma once

#include <cstdint>
#include <cstring>

#include "runtime/core/column.hpp"

namespace shoal {

/// Unsigned integers of `bits` each, lowest bit first. Unless that is 32 or 64, it is at most 56,
/// and 8 zero bytes follow, so that any value can be read with one load.
struct PackedColumn {
  Column column;
  std::uint8_t bits = 32;

  [[nodiscard]] bool is_plain() const { return bits == 32 || bits == 64; }

  /// A plain column in as few bits as its largest value needs.
  [[nodiscard]] PackedColumn packed() const;
};

/// Reads a PackedColumn for the length of one call.
class PackedView {
 public:
  explicit PackedView(const PackedColumn& integers)
      : bytes_(integers.column.view<std::byte>()),
        bits_(integers.bits),
        mask_(~std::uint64_t{0} >> (64 - bits_)) {}

  [[nodiscard]] std::uint64_t operator[](std::size_t i) const {
    if (bits_ == 32) return load<std::uint32_t>(bytes_.range(4 * i, 4));
    return load<std::uint64_t>(bytes_.range(i * bits_ / 8, 8)) >> (i * bits_ % 8) & mask_;
  }

  void start_fetching(std::size_t i) const { bytes_.start_fetching(i * bits_ / 8); }
  void prefetch(std::size_t i) const {
    if (bits_ == 32) return bytes_.prefetch(4 * i);
    bytes_.prefetch(i * bits_ / 8);
    bytes_.prefetch(i * bits_ / 8 + 7);  // The load may reach into the next cache line.
  }

  /// For a column that is not plain. `count` is at least 1.
  template <class T>
  void unpack(std::size_t first, std::size_t count, T* out) const {
    const std::size_t start = first * bits_ / 8;
    const std::byte* const bytes = bytes_.range(start, (first + count - 1) * bits_ / 8 + 8 - start);
    for (std::size_t i = 0, bit = first * bits_ % 8; i < count; ++i, bit += bits_)
      out[i] = static_cast<T>(load<std::uint64_t>(bytes + bit / 8) >> (bit % 8) & mask_);
  }

 private:
  template <class T>
  [[nodiscard]] static T load(const std::byte* bytes) {
    T value = 0;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  ColumnView<std::byte> bytes_;
  std::size_t bits_;
  std::uint64_t mask_;
};

}  // namespace shoal
