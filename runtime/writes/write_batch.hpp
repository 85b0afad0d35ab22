#pragma once

#include <span>

#include "runtime/writes/write.hpp"

namespace shoal {

/// Adds the runs of `next` after those of `into`, which has room for their types. The places of
/// its edges are moved on by `edges_before`, one for each edge type, unless that is empty.
void append_runs(Write& into, const Write& next, std::span<const std::uint64_t> edges_before = {});

/// Logged writes that wait to be applied as one. Applying a write has a cost for each partition,
/// and each overlay is merged several times, so a burst is much cheaper together.
class WriteBatch {
 public:
  /// Whether the write can wait: nothing can refuse it, and it leaves the schema's shape alone.
  [[nodiscard]] static bool accepts(const Schema& current, const Write& write);

  void add(const Write& write);

  [[nodiscard]] std::uint64_t writes() const { return writes_; }
  /// A full batch takes a few tens of milliseconds to apply.
  [[nodiscard]] bool full() const { return writes_ >= 256 || joined_.bytes >= (4U << 20); }
  [[nodiscard]] const Write& joined() const { return joined_; }

 private:
  Write joined_;
  std::uint64_t writes_ = 0;
};

}  // namespace shoal
