#pragma once

#include <span>

#include "runtime/writes/write.hpp"

namespace shoal {

/// Adds the runs of the next piece of a write, whose layout is that of `into` or a start of it.
void append_piece(Write& into, const Write& piece);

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
