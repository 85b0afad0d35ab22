#include "runtime/propagation/row_order.hpp"

#include <algorithm>
#include <limits>

#include "runtime/cluster/calls.hpp"

namespace shoal {

RowOrder::RowOrder(const PropagationPlan::Order& order, Partitioner partitioner)
    : partitioner_(partitioner),
      is_consecutive_(order.is_consecutive),
      partitions_(order.partitions),
      offsets_(partitioner.count()) {
  expect_of_request(partitions_.size() == partitioner.count() &&
                        order.counts.size() == partitioner.count() &&
                        std::ranges::max(partitions_) < partitioner.count(),
                    "order");
  const auto [lowest_quotient, lowest_partition] = partitioner.place(order.lowest_key);
  for (std::size_t i = 0; i < partitions_.size(); ++i) {
    if (order.counts[i] > std::numeric_limits<std::uint32_t>::max() - size())
      fail(Errc::limit_exceeded, "Propagation takes fewer than 2^32 nodes of one type.");
    offsets_[partitions_[i]] =
        size() - lowest_quotient - (partitions_[i] < lowest_partition ? 1 : 0);
    starts_.push_back(size() + order.counts[i]);
  }
}

std::vector<Key> RowOrder::places(std::uint64_t first, std::uint64_t count) const {
  expect_of_request(first <= size() && count <= size() - first, "rows");
  std::vector<Key> found(count);
  std::size_t part = 0;
  for (std::uint64_t row = first; row < first + count; ++row) {
    while (starts_[part + 1] <= row) ++part;
    found[row - first] = (row - starts_[part]) * partitioner_.count() + partitions_[part];
  }
  return found;
}

void RowOrder::learn_keys(const std::function<std::span<const Key>()>& all_keys) {
  const std::scoped_lock lock(mutex_);
  if (knows_keys_) return;
  const std::span<const Key> keys = all_keys();
  rows_.reserve(keys.size());
  for (std::uint32_t row = 0; row < keys.size(); ++row) rows_.emplace(keys[row], row);
  knows_keys_ = true;
}

void RowOrder::find(std::span<const Key> keys, std::uint32_t* rows) const {
  constexpr std::size_t ahead = 16;
  bool has_all = true;
  if (is_consecutive_) {
    const Partitioner partitioner = partitioner_;
    const std::uint64_t* const offsets = offsets_.data();
    const std::uint64_t end = size();
    for (const Key key : keys) {
      const auto [quotient, partition] = partitioner.place(key);
      const std::uint64_t row = offsets[partition] + quotient;
      has_all &= row < end;
      *rows++ = static_cast<std::uint32_t>(row);
    }
  }
  for (std::size_t i = 0; !is_consecutive_ && has_all && i < keys.size(); ++i) {
    rows_.prefetch(keys[std::min(i + ahead, keys.size() - 1)]);
    const auto found = rows_.find(keys[i]);
    has_all = found != rows_.end();
    if (has_all) rows[i] = found->second;
  }
  if (!has_all) fail(Errc::bad_format, "A hop's table lacks one of the nodes.");
}

}  // namespace shoal
