#pragma once

#include <map>
#include <mutex>
#include <span>

#include "runtime/core/buffer_pool.hpp"

namespace shoal {

/// Rows of one size that lie end to end, in memory that the caller owns.
struct RowTable {
  const char* data = nullptr;
  std::size_t rows = 0;
  std::size_t row_bytes = 0;
};

/// Gathers from tables that the engine does not hold, into memory that it reuses. Thread-safe.
class RowTaker {
 public:
  /// Copies the rows at `places`, on up to `threads` threads if the result is large.
  /// Throws Errc::invalid_argument for a place outside the table.
  [[nodiscard]] Buffer take(const RowTable& table, std::span<const std::int64_t> places,
                            std::size_t threads);

 private:
  /// Moves some more of a large table that is read again and again onto huge pages.
  void speed_up(const RowTable& table);

  BufferPool pool_;
  std::mutex mutex_;
  std::map<const char*, std::size_t> moved_bytes_;  // By table.
};

}  // namespace shoal
