#pragma once

#include <absl/container/flat_hash_map.h>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/propagation/propagation_plan.hpp"

namespace shoal {

/// Says which node has each row of a table, and the reverse. Thread-safe.
class RowOrder {
 public:
  /// Checks the order, which it copies.
  RowOrder(const PropagationPlan::Order& order, Partitioner partitioner);

  [[nodiscard]] std::uint64_t size() const { return starts_.back(); }

  /// For Source::keys_at.
  [[nodiscard]] std::vector<Key> places(std::uint64_t first, std::uint64_t count) const;

  /// Unless the keys are consecutive, find() needs this first. Only the first call that succeeds
  /// asks for the key of every row.
  void learn_keys(const std::function<std::span<const Key>()>& all_keys);
  void find(std::span<const Key> keys, std::uint32_t* rows) const;

 private:
  Partitioner partitioner_;
  bool is_consecutive_;
  std::vector<std::uint32_t> partitions_;
  std::vector<std::uint64_t> starts_{0};  // In that order.
  std::vector<std::uint64_t> offsets_;    // By partition: a key's row less its quotient.
  std::mutex mutex_;
  bool knows_keys_ = is_consecutive_;
  absl::flat_hash_map<Key, std::uint32_t> rows_;
};

}  // namespace shoal
