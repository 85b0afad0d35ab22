#include "runtime/jobs/task_queue.hpp"

namespace shoal {

std::optional<Task> TaskQueue::take(std::uint64_t attempt, const std::string& worker, Seconds now) {
  if (renew(attempt, now)) return running_.at(attempt).task;
  if (ended_.contains(attempt)) return std::nullopt;
  if (again_.empty()) {
    const auto task = plan_.next();
    if (!task) return std::nullopt;
    again_.push_back({*task});
    workers_.push_back(nullptr);
  }
  const Attempt& taken = running_[attempt] = {again_[0].task, again_[0].failures, worker, now};
  again_.pop_front();
  return taken.task;
}

bool TaskQueue::renew(std::uint64_t attempt, Seconds now) {
  const auto found = running_.find(attempt);
  if (found != running_.end()) found->second.heard_at = now;
  return found != running_.end();
}

bool TaskQueue::finish(std::uint64_t attempt) {
  if (const auto done = running_.extract(attempt)) {
    const Task& task = done.mapped().task;
    ended_[attempt] = task.number;
    workers_[task.number] = &*names_.insert(done.mapped().worker).first;
    iterations_done_ += task.count;
  }
  return task_of(attempt).has_value();
}

void TaskQueue::give_up(std::uint64_t attempt, const std::string& cause) {
  const auto ended = running_.extract(attempt);
  if (!ended) return;
  ended_[attempt] = std::nullopt;
  Attempt& lost = again_.emplace_back(ended.mapped());
  if (cause.empty()) return;
  if (++lost.failures >= tries_) {
    fail(Errc::task_failed, "Task {} failed on try {} of {}, at {}: {}", lost.task.number,
         lost.failures, tries_, lost.worker, cause);
  }
  ++retries_;
}

std::vector<std::uint64_t> TaskQueue::silent(Seconds now) const {
  std::vector<std::uint64_t> attempts;
  for (const auto& [attempt, state] : running_) {
    if (now - state.heard_at > silence_max_) attempts.push_back(attempt);
  }
  return attempts;
}

std::optional<std::uint64_t> TaskQueue::task_of(std::uint64_t attempt) const {
  const auto found = ended_.find(attempt);
  return found == ended_.end() ? std::nullopt : found->second;
}

}  // namespace shoal
