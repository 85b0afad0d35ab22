#include "runtime/server/member_state.hpp"

#include <utility>

namespace shoal {

void MemberState::set_report(ReplicaReport report) {
  const std::scoped_lock lock(mutex_);
  if (report == report_) return;
  report_ = std::move(report);
  has_changed_ = true;
  changed_.notify_one();
}

ReplicaReport MemberState::report() const {
  const std::scoped_lock lock(mutex_);
  ReplicaReport report = report_;
  for (const auto& [id, until] : drains_) {
    if (SteadyClock::now() < until) report.to_drain.insert(id);
  }
  return report;
}

void MemberState::await_report(Seconds patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, patience, [&] { return std::exchange(has_changed_, false); });
}

void MemberState::request_drain(ServerId id) {
  const std::scoped_lock lock(mutex_);
  if (!report_.roster || report_.roster->find(id) == nullptr) return;
  std::erase_if(drains_, [](const auto& each) { return each.second < SteadyClock::now(); });
  drains_[id] = SteadyClock::now() + std::chrono::seconds(1);
  has_changed_ = true;
  changed_.notify_one();
}

void MemberState::set_news(EtcdState news) {
  const std::scoped_lock lock(mutex_);
  news_ = std::move(news);
}

std::optional<EtcdState> MemberState::take_news() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, std::nullopt);
}

void MemberState::set_health(Health health) {
  const std::scoped_lock lock(mutex_);
  health_ = std::move(health);
}

MemberState::Health MemberState::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

}  // namespace shoal
