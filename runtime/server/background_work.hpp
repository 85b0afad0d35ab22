#pragma once

#include <atomic>
#include <functional>
#include <future>

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Builds one snapshot at a time, on a thread of its own. Destroying it cancels that.
class BackgroundWork {
 public:
  /// `on_ended` is called from that thread, however the work ends.
  explicit BackgroundWork(std::function<void()> on_ended) : on_ended_(std::move(on_ended)) {}
  BackgroundWork(const BackgroundWork&) = delete;
  BackgroundWork& operator=(const BackgroundWork&) = delete;
  ~BackgroundWork() { abandon(); }

  [[nodiscard]] bool is_started() const { return result_.valid(); }
  [[nodiscard]] bool has_ended() const { return is_started() && has_ended_; }

  /// Cancelling `parent`, if there is one, cancels the work too.
  void start(std::function<SnapshotPtr(Control&)> work, std::shared_ptr<Control> parent);

  /// Waits for the end. The work's progress counts as the waiter's.
  void wait(Control& waiter) const;

  /// The result, or the error, of work that has ended.
  [[nodiscard]] SnapshotPtr take() { return result_.get(); }

  void abandon();

 private:
  std::function<void()> on_ended_;
  std::unique_ptr<Control> control_;
  std::atomic<bool> has_ended_ = false;
  std::future<SnapshotPtr> result_;
};

}  // namespace shoal
