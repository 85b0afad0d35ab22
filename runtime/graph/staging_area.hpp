#pragma once

#include "runtime/core/buffer.hpp"

namespace shoal {

/// Holds a write's rows until the shards have taken them. Rows are packed into slabs of huge
/// pages, because faulting in small ones would cost as much as parsing.
class StagingArea {
 public:
  /// A copy of `bytes`, which may outlive this object.
  [[nodiscard]] Buffer keep(std::span<const std::byte> bytes);

 private:
  Buffer slab_;
  std::size_t used_ = 0;
};

}  // namespace shoal
