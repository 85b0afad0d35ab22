#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/caching/row_cache.hpp"

namespace shoal {

/// Divides a budget among the tables that one handle reads, so that each can keep the same share of
/// its rows. Handles that read the same tables within the same budget get the same memory, also in
/// other processes. Thread-safe.
class RowCaches {
 public:
  explicit RowCaches(std::uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  [[nodiscard]] bool is_on() const { return budget_bytes_ > 0; }

  /// `name` differs for every table of every graph. Null if its share holds no rows. A new table,
  /// or one that has doubled, may empty the caches of the others.
  [[nodiscard]] std::shared_ptr<const RowCache> of(const std::string& name, std::uint64_t rows,
                                                   std::size_t row_bytes);

  void clear();

 private:
  struct Table {
    std::uint64_t rows = 0;  // Rounded up.
    std::size_t row_bytes = 0;
    std::chrono::steady_clock::time_point read_at;
    std::uint64_t bytes = 0;
    std::shared_ptr<const RowCache> cache;
  };

  void divide();

  std::uint64_t budget_bytes_;
  std::mutex mutex_;
  std::map<std::string, Table> tables_;
};

}  // namespace shoal
