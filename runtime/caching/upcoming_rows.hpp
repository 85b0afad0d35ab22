#pragma once

#include <span>

#include "runtime/core/buffer.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

/// For each node that a loader's coming batches will read, the last of those that does. It only
/// guides a cache, so it may forget a node, and seldom makes one up. Thread-safe.
class UpcomingRows {
 public:
  /// No batch that is announced may be further than this beyond those that are being made.
  static constexpr std::uint64_t batches_ahead_max = 255;

  /// Takes at least 2 MiB, of which it touches `bytes`.
  explicit UpcomingRows(std::size_t bytes);

  /// How many nodes it can keep, with few lost.
  [[nodiscard]] std::uint64_t capacity() const { return sets_ * ways / 4 * 3; }

  /// `now` is the batch that is being made.
  void announce(std::size_t type, std::span<const Key> keys, std::uint64_t batch,
                std::uint64_t now) const;
  [[nodiscard]] bool is_read_after(std::size_t type, Key key, std::uint64_t now) const;
  void prefetch(std::size_t type, Key key) const;

 private:
  static constexpr std::size_t ways = cache_line_bytes / sizeof(std::uint32_t);

  [[nodiscard]] std::span<std::uint32_t> set_of(std::uint64_t hash) const;

  Buffer memory_;
  std::size_t sets_;
};

/// What one batch knows of the later reads of one node type. By default, nothing.
struct Upcoming {
  const UpcomingRows* rows = nullptr;
  std::size_t type = 0;
  std::uint64_t now = 0;

  [[nodiscard]] bool is_known() const { return rows != nullptr; }
  void prefetch(Key key) const { rows->prefetch(type, key); }
  [[nodiscard]] bool has(Key key) const {
    return is_known() && rows->is_read_after(type, key, now);
  }
};

}  // namespace shoal
