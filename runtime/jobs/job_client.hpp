#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cluster/upload.hpp"
#include "runtime/jobs/held_lease.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/matrix/matrix_merge.hpp"

namespace shoal {

/// A job that nobody renews for this long is dropped.
inline constexpr Seconds job_lifetime{30};

[[noreturn]] void fail_unknown_job(const std::string& name);
[[noreturn]] void fail_job_exists(const std::string& name);

/// A named job, as its owner and its workers reach it. Thread-safe.
class RemoteJob {
 public:
  using Describe = std::function<void(wire::NamedCall::Builder)>;

  /// Chooses the hosts of a job that is yet to be created, unless its name is taken.
  [[nodiscard]] static RemoteJob place(const std::shared_ptr<Link>& link, std::string name,
                                       JobSpec spec, Control& control);

  /// Throws Errc::unknown_job if there is none of that name. A server that `serves_one_job` goes
  /// away with that job.
  [[nodiscard]] static RemoteJob find(const std::shared_ptr<Link>& link, std::string name,
                                      bool serves_one_job, Control& control);

  [[nodiscard]] const JobLink& server() const { return server_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const JobSpec& spec() const { return spec_; }

  [[nodiscard]] JobLink::Describe addressed(Describe fill, std::uint64_t attempt = 0) const;
  /// Tries the hosts in turn until one runs the job, and waits up to the timeout for a restart.
  Reply call(Describe fill, Control& control, std::uint64_t attempt = 0,
             Columns columns = {}) const;

  /// Throws the job's failure, if it has failed. Asking is also what drives the final merge.
  [[nodiscard]] JobProgress progress(Control& control) const;

  // These read the result of a job whose tasks are done.

  [[nodiscard]] Buffer rows(std::span<const std::uint64_t> rows, Control& control) const;
  /// See KeptMatrix::sums.
  [[nodiscard]] Buffer sums(std::span<const std::uint64_t> rows,
                            std::span<const std::uint32_t> ends, std::string_view weights,
                            Control& control) const;
  void copy_result(MatrixMerge& to, Control& control) const;
  /// See SendResult. Row i belongs to `keys[i]`, or if there are none to node i.
  void send_result(Upload& upload, const Buffer& shape, const std::string& node_type,
                   std::span<const Key> keys, Control& control) const;

 private:
  RemoteJob(JobLink server, std::string name, JobSpec spec, bool serves_one_job = false)
      : server_(std::move(server)),
        name_(std::move(name)),
        spec_(std::move(spec)),
        serves_one_job_(serves_one_job) {}

  JobLink server_;
  std::string name_;
  JobSpec spec_;
  bool serves_one_job_;
  /// The place among the hosts of the one that answered last.
  std::shared_ptr<std::atomic<std::size_t>> running_on_ =
      std::make_shared<std::atomic<std::size_t>>();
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
