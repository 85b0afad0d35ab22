#include "runtime/graph/key_index.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <ranges>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

constexpr std::size_t slots_per_key = 2;
constexpr std::size_t hashed_bytes_per_key = sizeof(Key) + slots_per_key * sizeof(KeySlot);

/// One bit for each key of the partition from `min_key` on.
std::vector<std::uint64_t> to_bits(std::span<const Key> keys, Key min_key, std::uint64_t rows,
                                   const Partitioner& partitioner) {
  std::vector<std::uint64_t> bits((rows + 63) / 64);
  for (const Key key : keys) {
    const std::uint64_t row = partitioner.place(key - min_key).quotient;
    bits[row / 64] |= std::uint64_t{1} << (row % 64);
  }
  return bits;
}

std::vector<Key> from_bits(std::span<const std::uint64_t> bits, Key min_key,
                           const Partitioner& partitioner) {
  std::size_t count = 0;
  for (const std::uint64_t word : bits) count += static_cast<std::size_t>(std::popcount(word));
  std::vector<Key> keys;
  keys.reserve(count);
  for (std::size_t word = 0; word < bits.size(); ++word) {
    for (std::uint64_t left = bits[word]; left != 0; left &= left - 1) {
      const std::uint64_t row = 64 * word + static_cast<std::uint64_t>(std::countr_zero(left));
      keys.push_back(min_key + row * partitioner.count());
    }
  }
  return keys;
}

constexpr std::size_t filtered_keys_max = 8192;

std::vector<std::uint64_t> to_filter(std::span<const Key> keys) {
  std::vector<std::uint64_t> words(keys.size() / 4 + 1);
  for (const Key key : keys) {
    const std::uint64_t bit = KeyIndexView::filter_bit(key, words.size());
    words[bit / 64] |= std::uint64_t{1} << (bit % 64);
  }
  return words;
}

std::vector<KeySlot> to_slots(std::span<const Key> keys) {
  std::vector<KeySlot> slots(slots_per_key * keys.size(), KeySlot{0, no_row});
  for (std::uint32_t row = 0; row < keys.size(); ++row) {
    std::size_t i = scale(mix(keys[row]), slots.size());
    while (slots[i].row != no_row) i = i + 1 == slots.size() ? 0 : i + 1;
    slots[i] = {keys[row], row};
  }
  return slots;
}

}  // namespace

KeyIndex KeyIndex::build(std::span<const Key> sorted_keys, std::size_t row_bytes,
                         const Partitioner& partitioner) {
  KeyIndex index;
  if (sorted_keys.empty()) return index;
  if (sorted_keys.size() >= no_row) {
    fail(Errc::limit_exceeded, "A partition holds fewer than {} nodes of one type.", no_row);
  }
  index.count = index.rows = static_cast<std::uint32_t>(sorted_keys.size());
  index.min_key = sorted_keys.front();
  index.max_key = sorted_keys.back();
  const std::uint64_t last_row = (index.max_key - index.min_key) / partitioner.count();
  const std::uint64_t unused_rows = last_row - (index.count - 1);
  if (last_row < no_row - 1 &&
      unused_rows * (row_bytes + 1) <= hashed_bytes_per_key * index.count) {
    index.rows = static_cast<std::uint32_t>(last_row + 1);
    if (unused_rows > 0) {
      index.present = Column(to_bits(sorted_keys, index.min_key, index.rows, partitioner));
    }
  } else {
    index.keys = Column(std::vector<Key>(sorted_keys.begin(), sorted_keys.end()));
    index.slots = Column(to_slots(sorted_keys));
    if (sorted_keys.size() <= filtered_keys_max) index.filter = Column(to_filter(sorted_keys));
  }
  return index;
}

std::vector<Key> KeyIndex::sorted_keys(const Partitioner& partitioner) const {
  if (!keys.empty()) return {keys.all<Key>().begin(), keys.all<Key>().end()};
  if (!present.empty()) return from_bits(present.all<std::uint64_t>(), min_key, partitioner);
  std::vector<Key> every(count);
  for (std::size_t row = 0; row < count; ++row) every[row] = min_key + row * partitioner.count();
  return every;
}

std::vector<std::uint32_t> KeyIndex::sorted_rows(std::span<const Key> sorted_keys,
                                                 const Partitioner& partitioner) const {
  std::vector<std::uint32_t> found(sorted_keys.size());
  for (std::uint32_t i = 0; i < found.size(); ++i) {
    found[i] =
        present.empty()
            ? i
            : static_cast<std::uint32_t>(partitioner.place(sorted_keys[i] - min_key).quotient);
  }
  return found;
}

std::optional<Key> KeyIndex::next_key(Key key, bool upward, const Partitioner& partitioner) const {
  if (count == 0 || (upward ? key >= max_key : key <= min_key)) return std::nullopt;
  if (upward ? key < min_key : key > max_key) return upward ? min_key : max_key;
  if (!keys.empty()) {
    const auto sorted = keys.view<Key>();
    const std::uint32_t above = *std::ranges::partition_point(
        std::views::iota(0U, count),
        [&](std::uint32_t row) { return upward ? sorted[row] <= key : sorted[row] < key; });
    return sorted[upward ? above : above - 1];
  }
  for (const KeyIndexView view(*this, partitioner);;) {
    key = upward ? key + partitioner.count() : key - partitioner.count();
    if (view.find(key, partitioner.place(key).quotient) != no_row) return key;
  }
}

std::vector<Key> KeyIndexer::sorted_distinct(std::span<const Key> keys) const {
  const auto [min_key, max_key] = std::ranges::minmax(keys);
  const std::uint64_t last_row = (max_key - min_key) / partitioner_.count();
  if (last_row / 64 <= keys.size()) {
    return from_bits(to_bits(keys, min_key, last_row + 1, partitioner_), min_key, partitioner_);
  }
  absl::flat_hash_set<Key> seen(std::min(keys.size(), filtered_keys_max));
  for (const Key key : keys) seen.insert(key);
  std::vector<Key> distinct(seen.begin(), seen.end());
  std::ranges::sort(distinct);
  return distinct;
}

KeyIndex KeyIndexer::index_of(std::span<const Key> keys, std::size_t row_bytes) {
  const bool is_sorted = std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end();
  const std::vector<Key> copy = is_sorted ? std::vector<Key>() : sorted_distinct(keys);
  const std::span<const Key> sorted = is_sorted ? keys : copy;
  KeyIndex index = KeyIndex::build(sorted, row_bytes, partitioner_);
  if (index.keys.empty()) return index;
  if (!std::ranges::equal(sorted, last_hashed_.keys.all<Key>())) last_hashed_ = index;
  return last_hashed_;
}

std::vector<std::uint32_t> KeyIndexer::rows_of(const KeyIndex& index,
                                               std::span<const Key> keys) const {
  const KeyIndexView view(index, partitioner_);
  std::vector<std::uint32_t> rows(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    rows[i] = view.find(keys[i], partitioner_.place(keys[i]).quotient);
  }
  return rows;
}

}  // namespace shoal
