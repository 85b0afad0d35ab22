#include "runtime/sampling/reached_nodes.hpp"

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

}  // namespace shoal
