#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <functional>
#include "runtime/core/error.hpp"

namespace shoal {

class Meters;

/// Says whether whoever sent a request is still connected. By default, they always are.
class Presence {
 public:
  Presence() = default;
  explicit Presence(std::weak_ptr<const void> connection)
      : connection_(std::move(connection)), may_leave_(true) {}

  [[nodiscard]] bool has_left() const { return may_leave_ && connection_.expired(); }

 private:
  std::weak_ptr<const void> connection_;
  bool may_leave_ = false;
};

/// Links a waiting caller to the threads that work for it: the caller can cancel, and can tell
/// slow work from stuck work. Thread-safe.
class Control {
 public:
  Control() = default;

  /// Cancelling `parent` cancels this too, and this one's progress counts as the parent's.
  /// `on_idle` is for work on the caller's own thread; what it throws ends the work.
  explicit Control(std::shared_ptr<Control> parent, std::function<void()> on_idle = {})
      : parent_(std::move(parent)), on_idle_(std::move(on_idle)) {}

  /// Workers call this every few milliseconds. Throws Errc::cancelled once cancelled.
  void checkpoint() {
    for (Control* control = this; control != nullptr; control = control->parent_.get()) {
      control->ticks_.fetch_add(1, std::memory_order_relaxed);
      control->require_wanted();
    }
  }

  /// A checkpoint for work that is waiting, and so shows no progress.
  void idle() const {
    if (on_idle_) on_idle_();
    for (const Control* control = this; control != nullptr; control = control->parent_.get()) {
      control->require_wanted();
    }
  }

  /// The work counts as cancelled once `caller` has left. Set it before the work begins.
  void end_with(Presence caller) { caller_ = std::move(caller); }

  /// Limits the size of the result, for work on one thread. It has no limit otherwise.
  void allow(std::uint64_t bytes) { allowance_ = {bytes, 0}; }

  /// Call before allocating part of the result. Throws Errc::limit_exceeded past the allowance.
  void spend(std::uint64_t bytes) {
    if (allowance_.bytes == 0) return;
    allowance_.spent += bytes;
    if (allowance_.spent <= allowance_.bytes) return;
    fail(Errc::limit_exceeded,
         "A server builds at most {} MiB for one answer. Ask for less at a time.",
         allowance_.bytes >> 20);
  }

  [[nodiscard]] std::uint64_t ticks() const { return ticks_.load(std::memory_order_relaxed); }

  /// Grows while the work advances. Work that is still queued advances with its parent.
  [[nodiscard]] std::uint64_t progress() const {
    return ticks() == 0 && parent_ ? parent_->ticks() : ticks();
  }

  /// False if it is too late, because the work has begun to commit.
  bool cancel() {
    State expected = State::running;
    return state_.compare_exchange_strong(expected, State::cancelled) ||
           expected == State::cancelled;
  }

  /// The last checkpoint of a write: either this throws, or cancel() fails from now on.
  void begin_commit() {
    State expected = State::running;
    state_.compare_exchange_strong(expected, State::committing);
    checkpoint();
  }

  /// Where the work records its stages, if anywhere. Set it before the work begins.
  void measure_with(std::shared_ptr<Meters> meters) { meters_ = std::move(meters); }
  [[nodiscard]] const std::shared_ptr<Meters>& meters() const { return meters_; }

  /// Finished steps, such as partitions, for a progress bar.
  void finish_step() {
    for (Control* control = this; control != nullptr; control = control->parent_.get())
      ++control->steps_;
  }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

 private:
  enum class State : std::uint8_t { running, cancelled, committing };

  struct Allowance {
    std::uint64_t bytes = 0;
    std::uint64_t spent = 0;
  };

  void require_wanted() const {
    if (state_ == State::cancelled || caller_.has_left())
      fail(Errc::cancelled, "The call was cancelled.");
  }

  std::shared_ptr<Control> parent_;
  Presence caller_;
  std::function<void()> on_idle_;
  Allowance allowance_;
  std::shared_ptr<Meters> meters_;
  std::atomic<State> state_ = State::running;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::atomic<std::uint64_t> steps_ = 0;
};

}  // namespace shoal
