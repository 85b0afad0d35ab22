#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/cluster/link.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/jobs/task_queue.hpp"
#include "runtime/matrix/kept_matrix.hpp"
#include "runtime/matrix/matrix_merge.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

/// A named job on its server: the tasks, and the merge of what workers write. It runs none of their
/// code. Every attempt's values go to the mergers at once, which drop those that never finished.
class Job {
 public:
  Job(std::string name, const JobSpec& spec, MergeSettings settings);

  /// Answers the owner or a worker. `now` is when the call arrived.
  [[nodiscard]] Reply answer(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                             Control& control);
  void store(wire::NamedCall::Store::Reader call, const Columns& columns, const Link& peers,
             Control& control);

  [[nodiscard]] const JobSpec& spec() const { return spec_; }
  [[nodiscard]] JobProgress progress() const;

  /// Counts the calls that have changed it. Those alone, in order, bring another to the same state.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  /// The caller gives these up, so that time changes nothing but through a call.
  [[nodiscard]] std::vector<std::uint64_t> silent_attempts(Seconds now) const {
    return failure_ ? std::vector<std::uint64_t>() : queue_.silent(now);
  }

 private:
  [[nodiscard]] MergeRules rules() const;
  [[nodiscard]] Reply state(bool holds_task = false, const Task& task = {}) const;
  void write(std::uint64_t attempt, wire::NamedCall::Write::Reader in, const Columns& columns);
  void give_up(std::uint64_t attempt, const std::string& cause);
  void advance();
  void require_result(Control& control);
  [[nodiscard]] Reply read(wire::NamedCall::Reader call, const Columns& columns) const;
  void require_room(std::uint64_t rows) const;
  void require_inside(std::span<const std::uint64_t> indices, std::uint64_t count,
                      std::string_view kind) const;

  /// Whatever `step` throws is the end of the job.
  void or_fail(const std::function<void()>& step);

  std::string name_;
  JobSpec spec_;
  TaskQueue queue_;
  std::map<std::uint64_t, std::uint64_t> writes_;  // How many each attempt has made.
  KeptMatrix result_;
  std::unique_ptr<MatrixMerge> merge_;  // Null once it is done or has failed.
  std::uint64_t nonzeros_ = 0;
  std::uint64_t changes_ = 0;
  std::optional<Error> failure_;
};

}  // namespace shoal
