#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace shoal {

// The fixed-width numbers of Hadoop's and SystemDS's files.

template <class T>
[[nodiscard]] T load_big_endian(const char* from) {
  if constexpr (sizeof(T) == 8) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    return std::bit_cast<T>(__builtin_bswap64(bits));
  } else {
    std::uint32_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    return std::bit_cast<T>(__builtin_bswap32(bits));
  }
}

/// Returns the place after it.
template <class T>
char* store_big_endian(char* to, T value) {
  if constexpr (sizeof(T) == 8) {
    const std::uint64_t bits = __builtin_bswap64(std::bit_cast<std::uint64_t>(value));
    std::memcpy(to, &bits, sizeof bits);
  } else {
    const std::uint32_t bits = __builtin_bswap32(std::bit_cast<std::uint32_t>(value));
    std::memcpy(to, &bits, sizeof bits);
  }
  return to + sizeof(T);
}

}  // namespace shoal
