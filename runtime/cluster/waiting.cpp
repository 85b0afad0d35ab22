#include "runtime/cluster/waiting.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace shoal {

std::function<void(Outcome)> Inbox::slot(std::uint64_t tag) const {
  return [shared = shared_, tag](Outcome outcome) {
    {
      const std::scoped_lock lock(shared->mutex);
      shared->items.push_back({tag, std::move(outcome)});
    }
    shared->filled.notify_one();
  };
}

std::vector<Inbox::Item> Inbox::take(Seconds patience) const {
  std::unique_lock lock(shared_->mutex);
  if (patience.count() > 0)
    shared_->filled.wait_for(lock, patience, [&] { return !shared_->items.empty(); });
  return std::exchange(shared_->items, {});
}

std::optional<Seconds> Retry::after(const Error& error) {
  Seconds patience = timeout_ * timeout_share;
  if (error.code() == Errc::refused) patience = std::min(patience, Seconds(0.5));
  // Half, because it may have taken that long to find a server silent.
  if (error.code() == Errc::unavailable) patience = std::min(patience / 2, Seconds(5));
  if (!since_) since_ = SteadyClock::now();
  if (SteadyClock::now() - *since_ > patience) return std::nullopt;
  return pause_ = std::clamp<Seconds>(2 * pause_, Seconds(0.0005), 2 * wait_slice);
}

bool Retry::pause(const Error& error, Control& control) {
  const auto pause = after(error);
  if (pause) std::this_thread::sleep_for(*pause);
  control.idle();
  return pause.has_value();
}

}  // namespace shoal
