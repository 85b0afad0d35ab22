#include "runtime/sampling/reached_nodes.hpp"

#include <algorithm>
#include <bit>

namespace shoal {
namespace {

std::size_t keep_marked(std::span<const Key> keys, const std::uint64_t* words, auto bit_of,
                        std::uint32_t* kept) {
  std::size_t count = 0;
  const auto check = [&](std::size_t i) {  // With no branch, as neither outcome is rare.
    const std::uint64_t bit = bit_of(keys[i]);
    kept[count] = static_cast<std::uint32_t>(i);
    count += (words[bit / 64] & std::uint64_t{1} << (bit % 64)) != 0 ? 1 : 0;
  };
  constexpr std::size_t unrolled = 4;
  std::size_t i = 0;
  for (; i + unrolled <= keys.size(); i += unrolled) {
    for (std::size_t k = 0; k < unrolled; ++k) check(i + k);
  }
  for (; i < keys.size(); ++i) check(i);
  return count;
}

}  // namespace

void ReachedNodes::reset(const NodeTotals& totals, bool disjoint) {
  disjoint_ = disjoint;
  min_key_ = totals.min_key;
  key_span_ = totals.max_key - totals.min_key;
  keys_are_wide_ = IntegerColumn::needs_width(key_span_);
  keys_.reset();
  trees_.reset();
  if (disjoint_) pairs_.reset({});
  if (!disjoint_ || keys_are_wide_) shared_.reset(totals);
}

std::span<const Key> ReachedNodes::join(std::span<const Key> keys,
                                        std::span<const std::uint64_t> trees,
                                        const std::uint32_t* places) {
  const auto joined = joined_.reset(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    joined[i] = trees[i] << 32 |
                (keys_are_wide_ ? places[i] : static_cast<std::uint32_t>(keys[i] - min_key_));
  }
  return joined;
}

void ReachedNodes::place(std::span<const Key> keys, std::span<const std::uint64_t> trees,
                         std::uint32_t* places) {
  if (!disjoint_ || keys_are_wide_) shared_.place(keys, places);
  if (!disjoint_) return;
  pairs_.place(join(keys, trees, places), places);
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
  // Clearing a few words for each node costs less than hashing each of its neighbours.
  filter_is_exact_ = !disjoint_ && key_span_ / 64 < 8 * all.size();
  const std::size_t words =
      disjoint_ ? filter_words
                : std::bit_ceil((filter_is_exact_ ? key_span_ / 64 : all.size() / 2) + 1);
  filter_shift_ = 64 - std::countr_zero(64 * words);
  filters_.assign(words * (trees().empty() ? 1 : std::ranges::max(trees()) + 1), 0);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::uint64_t bit =
        filter_is_exact_ ? all[i] % (64 * words) : filter_bit(all[i], filter_shift_);
    filters_[(disjoint_ ? trees()[i] * words : 0) + bit / 64] |= std::uint64_t{1} << (bit % 64);
  }
}

std::size_t ReachedNodes::filter(std::span<const Key> keys, std::uint64_t tree,
                                 std::uint32_t* kept) const {
  const std::size_t first = disjoint_ ? tree * filter_words : 0;
  if (first >= filters_.size()) return 0;
  const auto low_bits = [mask = 64 * filters_.size() - 1](Key key) { return key & mask; };
  const auto hashed = [shift = filter_shift_](Key key) { return filter_bit(key, shift); };
  return filter_is_exact_ ? keep_marked(keys, filters_.data(), low_bits, kept)
                          : keep_marked(keys, &filters_[first], hashed, kept);
}

void ReachedNodes::find(std::span<const Key> keys, std::span<const std::uint64_t> trees,
                        std::uint32_t* places) {
  if (!disjoint_ || keys_are_wide_) shared_.find(keys, places);
  // No pair has the number `absent`.
  if (disjoint_) pairs_.find(join(keys, trees, places), places);
}

}  // namespace shoal
