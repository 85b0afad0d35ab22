#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/core/error.hpp"

namespace shoal {

/// Links a waiting caller to the threads that work for it: the caller can cancel, and can tell
/// slow work from stuck work. Thread-safe.
class Control {
 public:
  Control() = default;

  /// Cancelling `parent` cancels this too, and this one's progress counts as the parent's.
  explicit Control(std::shared_ptr<Control> parent) : parent_(std::move(parent)) {}

  /// Workers call this every few milliseconds. Throws Errc::cancelled once cancelled.
  void checkpoint() {
    for (Control* control = this; control != nullptr; control = control->parent_.get()) {
      control->ticks_.fetch_add(1, std::memory_order_relaxed);
      if (control->state_ == State::cancelled) fail(Errc::cancelled, "The call was cancelled.");
    }
  }

  /// Grows while the work advances. Work that is still queued advances with its parent.
  [[nodiscard]] std::uint64_t progress() const {
    const std::uint64_t own = ticks_.load(std::memory_order_relaxed);
    return own == 0 && parent_ ? parent_->ticks_.load(std::memory_order_relaxed) : own;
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

  /// Finished steps, such as partitions, for a progress bar.
  void finish_step() { ++steps_; }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

 private:
  enum class State : std::uint8_t { running, cancelled, committing };

  std::shared_ptr<Control> parent_;
  std::atomic<State> state_ = State::running;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::atomic<std::uint64_t> steps_ = 0;
};

}  // namespace shoal
