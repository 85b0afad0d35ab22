#include "runtime/sampling/row_taker.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/huge_pages.hpp"
#include "runtime/sampling/row_copy.hpp"

namespace shoal {

void RowTaker::speed_up(const RowTable& table) {
  constexpr std::size_t step_bytes = std::size_t{32} << 20;  // So that no one batch waits long.
  constexpr std::size_t tables_max = 4096;
  const std::size_t bytes = table.rows * table.row_bytes;
  if (bytes < step_bytes) return;
  const std::scoped_lock lock(mutex_);
  if (moved_bytes_.size() > tables_max) moved_bytes_.clear();
  const auto [known, is_new] = moved_bytes_.try_emplace(table.data);
  std::size_t& moved = known->second;
  if (is_new || moved >= bytes) return;
  move_to_huge_pages(table.data + moved, std::min(step_bytes + huge_page_bytes, bytes - moved));
  moved += step_bytes;
}

Buffer RowTaker::take(const RowTable& table, std::span<const std::int64_t> places,
                      std::size_t threads) {
  constexpr std::size_t block_rows = 2048;
  constexpr std::size_t thread_bytes_min = std::size_t{2} << 20;
  const auto outside = std::ranges::find_if(
      places, [&](std::int64_t place) { return static_cast<std::size_t>(place) >= table.rows; });
  if (outside != places.end())
    fail(Errc::invalid_argument, "There is no row {} among {}.", *outside, table.rows);

  speed_up(table);
  const Buffer result = pool_.take(places.size() * table.row_bytes);
  // Blocks are claimed one by one, because a thread may share its core with the sampler.
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    RowCopier copier(result, table.row_bytes);
    std::array<const char*, block_rows> rows;
    for (std::size_t first = next.fetch_add(block_rows); first < places.size();
         first = next.fetch_add(block_rows)) {
      const std::size_t count = std::min(block_rows, places.size() - first);
      for (std::size_t i = 0; i < count; ++i)
        rows[i] = table.data + static_cast<std::size_t>(places[first + i]) * table.row_bytes;
      copier.seek(first);
      copier.append({rows.data(), count});
    }
    copier.finish();
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min(threads, result.size() / thread_bytes_min))
    helpers.emplace_back(work);
  work();
  helpers.clear();
  return result;
}

}  // namespace shoal
