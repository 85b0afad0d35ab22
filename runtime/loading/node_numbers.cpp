#include "runtime/loading/node_numbers.hpp"

#include <algorithm>
#include <bit>

namespace shoal {

void NodeNumbers::add(std::span<const Key> keys) {
  if (keys.empty()) return;
  const Key top = std::max(largest_.value_or(0), std::ranges::max(keys));
  largest_ = top;
  is_node_.resize(std::bit_ceil(std::min(top, tracked_max - 1) + 1));
  for (const Key key : keys) {
    if (key < tracked_max) is_node_[key] = true;
  }
}

void NodeNumbers::add_first(std::uint64_t count) {
  if (count == 0) return;
  leading_ = std::max(leading_, count);
  largest_ = std::max(largest_.value_or(0), count - 1);
}

std::optional<Key> NodeNumbers::first_gap(Key end) const {
  for (Key key = leading_; key < std::min(end, tracked_max); ++key) {
    if (key >= is_node_.size() || !is_node_[key]) return key;
  }
  return std::nullopt;
}

}  // namespace shoal
