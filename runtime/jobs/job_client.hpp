#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/jobs/held_lease.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/matrix/matrix_merge.hpp"

namespace shoal {

/// A job that nobody renews for this long is dropped.
inline constexpr Seconds job_lifetime{30};

/// A named job, as its owner and its workers reach it.
class RemoteJob {
 public:
  using Describe = std::function<void(wire::NamedCall::Builder)>;

  RemoteJob(JobLink server, std::string name, JobSpec spec)
      : server_(std::move(server)), name_(std::move(name)), spec_(std::move(spec)) {}

  /// Throws Errc::unknown_job if there is none of that name.
  [[nodiscard]] static RemoteJob find(JobLink server, std::string name, Control& control);

  [[nodiscard]] const JobLink& server() const { return server_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const JobSpec& spec() const { return spec_; }

  [[nodiscard]] JobLink::Describe addressed(Describe fill, std::uint64_t attempt = 0) const;
  Reply call(Describe fill, Control& control, std::uint64_t attempt = 0,
             Columns columns = {}) const {
    return server_.call(addressed(std::move(fill), attempt), std::move(columns), control);
  }

  /// Throws the job's failure, if it has failed. Asking is also what drives the final merge.
  [[nodiscard]] JobProgress progress(Control& control) const;

  /// These two read the result of a job that is done.
  [[nodiscard]] Buffer rows(std::span<const std::uint64_t> rows, Control& control) const;
  void copy_result(MatrixMerge& to, Control& control) const;

 private:
  JobLink server_;
  std::string name_;
  JobSpec spec_;
};

/// Runs a job's tasks, one at a time. One thread uses it.
class TaskRunner {
 public:
  explicit TaskRunner(RemoteJob job) : job_(std::move(job)) {}
  TaskRunner(const TaskRunner&) = delete;
  TaskRunner& operator=(const TaskRunner&) = delete;
  ~TaskRunner() = default;

  [[nodiscard]] const RemoteJob& job() const { return job_; }

  /// Waits for a task and for its lease. None means that all are done, or that the job is gone.
  [[nodiscard]] std::optional<Task> next(Control& control);
  [[nodiscard]] std::vector<std::string> devices() const {
    return lease_ ? lease_->devices() : std::vector<std::string>();
  }

  /// `values` are in the job's type: `columns` for each row, or if that is 0, one for each of
  /// `cell_columns`.
  struct Block {
    std::span<const std::uint64_t> rows;
    std::string_view values;
    std::uint64_t first_column = 0;
    std::uint64_t columns = 0;
    std::span<const std::uint64_t> cell_columns = {};
  };
  void write(const Block& block, Control& control);

  /// False if the task had been given to another worker, so that these writes do not count.
  bool finish(Control& control);

  /// Drops the task's writes. With a cause, that uses up one of its tries.
  void give_up(const std::string& cause, Control& control);

 private:
  /// Gives up without waiting, for there is an error to pass on.
  void abandon(const std::string& cause);

  /// Whether the reply says that the attempt holds its task.
  bool end_attempt(const RemoteJob::Describe& fill, Control& control);

  RemoteJob job_;
  std::uint64_t attempt_ = 0;
  std::uint64_t writes_ = 0;
  std::shared_ptr<void> renewals_;
  std::unique_ptr<HeldLease> lease_;
};

}  // namespace shoal
