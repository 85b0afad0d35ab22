#include "runtime/sampling/reached_nodes.hpp"

#include <algorithm>
#include <bit>

namespace shoal {

void ReachedNodes::reset(const NodeTotals& totals, bool disjoint) {
  disjoint_ = disjoint;
  min_key_ = totals.min_key;
  keys_are_wide_ = IntegerColumn::needs_width(totals.max_key - totals.min_key);
  keys_.reset();
  trees_.reset();
  if (disjoint_) pairs_.reset({});
  if (!disjoint_ || keys_are_wide_) shared_.reset(totals);
}

void ReachedNodes::place(std::span<const Key> keys, std::span<const std::uint64_t> trees,
                         std::uint32_t* places) {
  if (!disjoint_ || keys_are_wide_) shared_.place(keys, places);
  if (!disjoint_) return;
  const auto joined = joined_.reset(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    joined[i] = trees[i] << 32 |
                (keys_are_wide_ ? places[i] : static_cast<std::uint32_t>(keys[i] - min_key_));
  }
  pairs_.place(joined, places);
  const auto added = pairs_.keys().subspan(keys_.size());
  Key* next_key = keys_.extend(added.size()).data();
  std::uint64_t* next_tree = trees_.extend(added.size()).data();
  for (const Key pair : added) {
    const auto number = static_cast<std::uint32_t>(pair);
    *next_key++ = keys_are_wide_ ? shared_.keys()[number] : min_key_ + number;
    *next_tree++ = pair >> 32;
  }
}

void ReachedNodes::prepare_to_find() {
  const auto all = keys();
  const std::size_t words = disjoint_ ? filter_words : std::bit_ceil(all.size() / 2 + 1);
  filter_shift_ = 64 - std::countr_zero(64 * words);
  filters_.assign(words * (trees().empty() ? 1 : std::ranges::max(trees()) + 1), 0);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::uint64_t bit = filter_bit(all[i], filter_shift_);
    filters_[(disjoint_ ? trees()[i] * words : 0) + bit / 64] |= std::uint64_t{1} << (bit % 64);
  }
}

std::size_t ReachedNodes::filter(std::span<const Key> keys, std::uint64_t tree,
                                 std::uint32_t* kept) const {
  const std::size_t first = disjoint_ ? tree * filter_words : 0;
  if (first >= filters_.size()) return 0;
  const std::uint64_t* const words = &filters_[first];
  const int shift = filter_shift_;
  std::size_t count = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {  // With no branch, as neither outcome is rare.
    const std::uint64_t bit = filter_bit(keys[i], shift);
    kept[count] = static_cast<std::uint32_t>(i);
    count += words[bit / 64] >> (bit % 64) & 1;
  }
  return count;
}

std::optional<std::uint32_t> ReachedNodes::find(Key key, std::uint64_t tree) const {
  if (!disjoint_) return shared_.find(key);
  const auto number =
      keys_are_wide_ ? shared_.find(key) : static_cast<std::uint32_t>(key - min_key_);
  return number ? pairs_.find(tree << 32 | *number) : std::nullopt;
}

}  // namespace shoal
