#pragma once

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>

#include "runtime/core/buffer.hpp"
#include "runtime/core/error.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

/// Numbers nodes in rising order of key.
class RowOrder {
 public:
  explicit RowOrder(Buffer keys) : keys_(std::move(keys)), span_(keys_.as<const Key>()) {
    if (std::ranges::adjacent_find(span_, std::greater_equal()) != span_.end() ||
        span_.size() > std::numeric_limits<std::uint32_t>::max()) {
      fail(Errc::bad_format, "A table has fewer than 2^32 keys, in rising order.");
    }
    if (span_.empty() || span_.back() - span_.front() == span_.size() - 1) return;
    rows_.reserve(span_.size());
    for (std::uint32_t row = 0; row < span_.size(); ++row) rows_.emplace(span_[row], row);
  }

  [[nodiscard]] std::size_t size() const { return span_.size(); }

  void find(std::span<const Key> keys, std::uint32_t* rows) const {
    constexpr std::size_t ahead = 16;
    const Key lowest = span_.empty() ? 0 : span_.front();
    bool has_all = true;
    for (std::size_t i = 0; rows_.empty() && i < keys.size(); ++i) {
      has_all &= keys[i] - lowest < span_.size();
      rows[i] = static_cast<std::uint32_t>(keys[i] - lowest);
    }
    for (std::size_t i = 0; !rows_.empty() && has_all && i < keys.size(); ++i) {
      rows_.prefetch(keys[std::min(i + ahead, keys.size() - 1)]);
      const auto found = rows_.find(keys[i]);
      has_all = found != rows_.end();
      if (has_all) rows[i] = found->second;
    }
    if (!has_all) fail(Errc::bad_format, "A hop's table lacks one of the nodes.");
  }

 private:
  Buffer keys_;
  std::span<const Key> span_;
  absl::flat_hash_map<Key, std::uint32_t> rows_;  // Empty if the keys are consecutive.
};

}  // namespace shoal
