#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/time.hpp"
#include "runtime/jobs/task_plan.hpp"

namespace shoal {

/// Hands out a job's tasks. An attempt is one worker's try at one of them. A task whose attempt
/// fails or falls silent runs again, and only the attempt that finishes it counts. It has no clock.
class TaskQueue {
 public:
  TaskQueue(TaskPlan plan, Seconds silence_max, std::uint32_t tries)
      : plan_(std::move(plan)), silence_max_(silence_max), tries_(tries) {}

  /// A task for a new attempt, if one is free; or the one that the attempt has.
  std::optional<Task> take(std::uint64_t attempt, const std::string& worker, Seconds now);

  /// False if the attempt is not running.
  bool renew(std::uint64_t attempt, Seconds now);

  /// Whether it counts, now or from an earlier call.
  bool finish(std::uint64_t attempt);

  /// With no cause, it does not use up a try. Throws Errc::task_failed once a task has none left.
  void give_up(std::uint64_t attempt, const std::string& cause);

  /// The attempts that should be given up.
  [[nodiscard]] std::vector<std::uint64_t> silent(Seconds now) const;
  [[nodiscard]] bool is_running(std::uint64_t attempt) const { return running_.contains(attempt); }

  /// The task that an attempt finished.
  [[nodiscard]] std::optional<std::uint64_t> task_of(std::uint64_t attempt) const;
  [[nodiscard]] const std::string& worker_of(std::uint64_t task) const {
    return *workers_.at(task);
  }

  [[nodiscard]] std::uint64_t iterations_done() const { return iterations_done_; }
  [[nodiscard]] std::size_t running() const { return running_.size(); }
  [[nodiscard]] std::uint64_t retries() const { return retries_; }

 private:
  struct Attempt {
    Task task;
    std::uint32_t failures = 0;  // Of the task, before this.
    std::string worker = {};
    Seconds heard_at = {};
  };

  TaskPlan plan_;
  Seconds silence_max_;
  std::uint32_t tries_;
  std::deque<Attempt> again_;
  std::map<std::uint64_t, Attempt> running_;
  std::map<std::uint64_t, std::optional<std::uint64_t>> ended_;
  std::set<std::string> names_;
  std::vector<const std::string*> workers_;  // By task.
  std::uint64_t iterations_done_ = 0;
  std::uint64_t retries_ = 0;
};

}  // namespace shoal
