#include "runtime/server/background_work.hpp"

#include <utility>

namespace shoal {

void BackgroundWork::start(std::function<SnapshotPtr(Control&)> work,
                           std::shared_ptr<Control> parent) {
  control_ = std::make_unique<Control>(std::move(parent));
  has_ended_ = false;
  result_ = std::async(std::launch::async, [this, work = std::move(work)] {
    const auto report = [](BackgroundWork* self) {
      self->has_ended_ = true;
      self->on_ended_();
    };
    const std::unique_ptr<BackgroundWork, decltype(report)> at_exit(this, report);
    return work(*control_);
  });
}

void BackgroundWork::wait(Control& waiter) const {
  std::uint64_t seen = 0;
  while (result_.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    const std::uint64_t progress = control_->progress();
    if (std::exchange(seen, progress) != progress) waiter.checkpoint();
  }
}

void BackgroundWork::abandon() {
  if (!is_started()) return;
  control_->cancel();
  result_ = {};  // The future waits for its thread.
}

}  // namespace shoal
