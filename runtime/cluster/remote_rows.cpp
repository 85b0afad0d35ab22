#include "runtime/cluster/remote_rows.hpp"

#include <utility>

#include "runtime/sampling/locator.hpp"

namespace shoal {

std::vector<const char*> rows_in_order(const Scatter::Block& block, std::size_t row_bytes) {
  std::vector<const char*> next_rows(block.replies.size());
  for (std::size_t i = 0; i < next_rows.size(); ++i) {
    const Columns& columns = block.replies[i].columns;
    expect_of_reply(!columns.empty() && columns[0].size() == block.sizes[i] * row_bytes);
    next_rows[i] = columns[0].chars().data();
  }
  std::vector<const char*> rows(block.part_of.size());
  std::ranges::transform(block.part_of, rows.begin(), [&](std::size_t part) {
    return std::exchange(next_rows[part], next_rows[part] + row_bytes);
  });
  return rows;
}

void copy_replies(Scatter& scatter, std::size_t row_bytes, RowCopier& to, Control& control) {
  while (const auto block = scatter.next(control)) to.append(rows_in_order(*block, row_bytes));
  to.finish();
}

void CachedRows::copy(std::span<const Key> keys, RowCopier& to, Control& control) const {
  std::vector<RowCache::Hit> hits(keys.size());
  std::vector<Key> missed(keys.size() + 1);
  std::size_t misses = 0;
  for (std::size_t first = 0; first < keys.size(); first += block_keys) {
    control.checkpoint();
    const auto block = block_at(keys, first);
    cache.find(block, changes.of(block), &hits[first]);
    for (std::size_t i = first; i < first + block.size(); ++i) {
      missed[misses] = keys[i];
      misses += hits[i].row == nullptr ? 1 : 0;
    }
  }
  missed.resize(misses);

  std::size_t done = 0;
  std::vector<std::size_t> replaced;  // The places of hits that were gone when they were copied.
  std::vector<const char*> rows;
  // Goes on until the next miss that `fetched` has no row for.
  const auto copy_with = [&](std::span<const char* const> fetched) {
    do {
      control.checkpoint();
      rows.clear();
      for (std::size_t i = done; i < keys.size() && rows.size() < block_keys; ++i) {
        const bool is_miss = hits[i].row == nullptr;
        if (is_miss && fetched.empty()) break;
        rows.push_back(is_miss ? fetched.front() : hits[i].row);
        fetched = fetched.subspan(is_miss ? 1 : 0);
      }
      to.append(rows);
      for (const std::size_t end = done + rows.size(); done < end; ++done) {
        if (hits[done].row != nullptr && !RowCache::is_intact(hits[done])) replaced.push_back(done);
      }
    } while (rows.size() == block_keys);
  };
  Scatter scatter = ask(missed);
  copy_with({});
  for (std::size_t offered = 0; const auto block = scatter.next(control);) {
    std::vector<const char*> fetched = rows_in_order(*block, row_bytes);
    copy_with(fetched);
    for (const char*& row : fetched) {
      if (std::string_view(row, row_bytes) == filled_row) row = nullptr;
    }
    const auto own = std::span(missed).subspan(offered, fetched.size());
    cache.offer(own, fetched.data(), changes.of(own));
    offered += fetched.size();
  }
  to.finish();
  fetch_into(replaced, keys, to, control);
}

void CachedRows::fetch_into(std::span<const std::size_t> places, std::span<const Key> keys,
                            RowCopier& to, Control& control) const {
  std::vector<Key> wanted;
  wanted.reserve(places.size());
  for (const std::size_t place : places) wanted.push_back(keys[place]);
  Scatter again = ask(wanted);
  for (auto place = places.begin(); const auto block = again.next(control);) {
    for (const char* row : rows_in_order(*block, row_bytes)) {
      to.seek(*place++);
      to.append({&row, 1});
    }
  }
  to.finish();
}

}  // namespace shoal
