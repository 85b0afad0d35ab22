#include "runtime/caching/row_caches.hpp"

#include <bit>

#include "runtime/caching/shared_memory.hpp"

namespace shoal {

std::shared_ptr<const RowCache> RowCaches::of(const std::string& name, std::uint64_t rows,
                                              std::size_t row_bytes) {
  const auto now = std::chrono::steady_clock::now();
  const std::string full_name = "RowCache 1 of " + std::to_string(row_bytes) + " bytes for " + name;
  const std::scoped_lock lock(mutex_);
  Table& table = tables_[full_name];
  table.read_at = now;
  // With room to spare, because keys fall unevenly into the sets.
  const std::uint64_t wanted = std::bit_ceil(std::max<std::uint64_t>(rows, 64)) / 2 * 3;
  if (wanted > table.rows) {
    table.rows = wanted;
    table.row_bytes = row_bytes;
    std::erase_if(tables_, [&](const auto& each) {
      return now - each.second.read_at > std::chrono::minutes(10);
    });
    divide();
  }
  if (!table.cache && table.bytes > 0)
    table.cache = std::make_shared<RowCache>(shared_memory(full_name, table.bytes), row_bytes);
  return table.cache;
}

void RowCaches::clear() {
  const std::scoped_lock lock(mutex_);
  tables_.clear();
}

void RowCaches::divide() {
  const auto whole_bytes = [](const Table& table) {
    return static_cast<double>(RowCache::bytes_for(table.rows, table.row_bytes));
  };
  double total = 0;
  for (const auto& [name, table] : tables_) total += whole_bytes(table);
  const double share = std::min(1.0, static_cast<double>(budget_bytes_) / total);
  for (auto& [name, table] : tables_) {
    const auto rows =
        RowCache::rows_in(static_cast<std::uint64_t>(share * whole_bytes(table)), table.row_bytes);
    const std::uint64_t bytes = RowCache::bytes_for(rows, table.row_bytes);
    if (bytes != table.bytes) table.cache = nullptr;
    table.bytes = bytes;
  }
}

}  // namespace shoal
