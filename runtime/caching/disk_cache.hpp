#pragma once

#include <optional>

#include "runtime/caching/row_caches.hpp"
#include "runtime/core/machine.hpp"

namespace shoal {

/// The memory that one handle or server spends on rows from its disk. Thread-safe.
class DiskCache {
 public:
  /// By default a quarter of the memory limit. Nothing is taken until a row comes from the disk.
  explicit DiskCache(std::optional<std::uint64_t> bytes)
      : bytes_(bytes ? *bytes : std::min(memory_limit_bytes(), free_address_bytes()) / 4),
        rows_(bytes_ - upcoming_bytes()) {}

  [[nodiscard]] RowCaches& rows() { return rows_; }

  /// An empty table, or null while the last one lives, as the budget has room for one.
  [[nodiscard]] std::shared_ptr<const UpcomingRows> lend_upcoming_rows() {
    const std::scoped_lock lock(mutex_);
    if (upcoming_bytes() == 0 || !lent_.expired()) return nullptr;
    auto table = std::make_shared<const UpcomingRows>(upcoming_bytes());
    lent_ = table;
    return table;
  }

 private:
  [[nodiscard]] std::uint64_t upcoming_bytes() const {
    return std::min<std::uint64_t>(bytes_ / 32, 256 * mebibyte);
  }

  std::uint64_t bytes_;
  RowCaches rows_;
  std::mutex mutex_;
  std::weak_ptr<const UpcomingRows> lent_;
};

}  // namespace shoal
