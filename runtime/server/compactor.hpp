#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>

#include "runtime/storage/compaction.hpp"

namespace shoal {

/// Runs one compaction at a time, on a thread of its own. Destroying it cancels that.
class Compactor {
 public:
  Compactor() = default;
  Compactor(const Compactor&) = delete;
  Compactor& operator=(const Compactor&) = delete;
  ~Compactor() { abandon(); }

  /// The version being compacted, or null.
  [[nodiscard]] const SnapshotPtr& source() const { return source_; }
  [[nodiscard]] bool ended() const { return source_ && *ended_; }

  /// Calls `on_ended` from that thread, however the work ends.
  void start(SnapshotPtr source, std::shared_ptr<SegmentWriter> writer, CoreBudget& cores,
             std::function<void()> on_ended);

  /// Waits for the end. The compaction's progress counts as the waiter's.
  void wait(Control& waiter) const;

  /// The compacted version, or the error, of a compaction that has ended.
  [[nodiscard]] SnapshotPtr take();

  void abandon();

 private:
  SnapshotPtr source_;
  std::unique_ptr<Control> control_;
  std::unique_ptr<std::atomic<bool>> ended_;
  std::future<SnapshotPtr> result_;
};

}  // namespace shoal
