#include "runtime/graph/packed_column.hpp"

#include <bit>

namespace shoal {
namespace {

template <class T>
PackedColumn pack(const PackedColumn& plain) {
  const auto values = plain.column.all<T>();
  T bound = 1;
  for (const T value : values) bound |= value;
  const auto bits = static_cast<std::uint8_t>(
      std::bit_width(bound) == 32 && sizeof(T) == 8 ? 33 : std::bit_width(bound));
  if (bits == 32 || bits > 56) return plain;
  const Buffer packed = Buffer::allocate(divide_up(values.size() * bits, 8) + 8);
  std::ranges::fill(packed.as<char>().last(8), 0);
  std::byte* next = packed.data();
  std::uint64_t pending = 0;
  unsigned pending_bits = 0;
  for (const std::uint64_t value : values) {
    pending |= value << pending_bits;
    pending_bits += bits;
    std::memcpy(next, &pending, sizeof pending);
    next += pending_bits / 8;
    pending >>= pending_bits / 8 * 8;
    pending_bits %= 8;
  }
  return {Column(packed), bits};
}

}  // namespace

PackedColumn PackedColumn::packed() const {
  return bits == 64 ? pack<std::uint64_t>(*this) : pack<std::uint32_t>(*this);
}

}  // namespace shoal
