#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/matrix/block.hpp"

namespace shoal {

// The value of a record in SystemDS's binary block format.

struct BlockHead {
  enum class Type : std::uint8_t { empty, ultra_sparse, sparse, dense };

  static constexpr std::size_t fixed_bytes = 9;
  static constexpr std::size_t bytes_max = 17;

  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  Type type = Type::empty;
  std::uint64_t cells = 0;  ///< How many values it holds.

  /// The form that SystemDS would write.
  [[nodiscard]] static BlockHead choose(std::uint64_t rows, std::uint64_t columns,
                                        std::uint64_t nonzeros);

  /// From the first bytes of a value, which must have exactly the size that they imply. Errors are
  /// Errc::bad_format or Errc::unsupported, and lack their place.
  [[nodiscard]] static BlockHead parse(std::string_view start, std::uint64_t value_bytes);

  [[nodiscard]] std::uint64_t value_bytes() const;
};

/// Writes head.value_bytes() bytes.
void encode_block(const BlockHead& head, const MatrixBlock& block, char* to, BufferPool& pool);

/// Checks every index. Its errors lack their place too.
[[nodiscard]] MatrixBlock decode_block(std::string_view value, BufferPool& pool);

}  // namespace shoal
