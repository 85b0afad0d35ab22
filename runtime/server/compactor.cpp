#include "runtime/server/compactor.hpp"

#include <chrono>
#include <utility>

namespace shoal {

void Compactor::start(SnapshotPtr source, std::shared_ptr<SegmentWriter> writer, CoreBudget& cores,
                      std::function<void()> on_ended) {
  control_ = std::make_unique<Control>();
  ended_ = std::make_unique<std::atomic<bool>>();
  result_ = std::async(std::launch::async, [this, source, writer = std::move(writer), &cores,
                                            on_ended = std::move(on_ended)] {
    const auto report = [&](std::atomic<bool>* ended) {
      *ended = true;
      on_ended();
    };
    const std::unique_ptr<std::atomic<bool>, decltype(report)> at_exit(ended_.get(), report);
    return compact(*source, *writer, cores, *control_);
  });
  source_ = std::move(source);
}

void Compactor::wait(Control& waiter) const {
  std::uint64_t seen = 0;
  while (result_.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    const std::uint64_t progress = control_->progress();
    if (std::exchange(seen, progress) != progress) waiter.checkpoint();
  }
}

SnapshotPtr Compactor::take() {
  source_ = nullptr;
  return result_.get();
}

void Compactor::abandon() {
  if (!source_) return;
  control_->cancel();
  result_ = {};  // The future waits for its thread.
  source_ = nullptr;
}

}  // namespace shoal
