#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "actors/client/client.hpp"
#include "runtime/cluster/vitals.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/jobs/lease_terms.hpp"
#include "runtime/matrix_files/merge_files.hpp"
#include "runtime/propagation/propagate_options.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

// Whole-graph jobs. docs/jobs.md describes them.

/// Where a matrix goes: to a file, to a feature, or with neither to memory.
struct ResultTarget {
  std::filesystem::path file = {};
  std::string format = {};
  std::string feature = {};

  /// Row i belongs to node i, unless this names a file. Then the rows are the nodes, which it
  /// lists.
  std::filesystem::path row_ids = {};
};

struct JobResult {
  MergeSummary matrix = {};
  std::uint64_t version = 0;  ///< That of the new feature, or else the one that was read.
  Array values = {};          ///< For a result in memory.
  std::vector<std::string> ran_on = {};
  std::vector<std::string> warnings = {};  ///< Such as of a device whose tasks ran elsewhere.
};

[[nodiscard]] JobResult propagate(const Client& graph, const PropagateOptions& options,
                                  const ResultTarget& target);

/// See merge_matrix_files.
std::optional<MergeSummary> merge_files(const MergeRequest& request, const Observer& observer = {});

/// By rank; an embedded graph has one.
[[nodiscard]] std::vector<Survey> survey(const Client& graph, bool finds_devices);

/// By rank, of a cluster.
[[nodiscard]] std::vector<Vitals> vitals(const Client& graph);

/// A lease on the resources of the graph's server: on a cluster, the first that the address names.
class ResourceLease {
 public:
  /// Waits until it is granted.
  ResourceLease(const Client& graph, const LeaseTerms& terms);

  [[nodiscard]] std::vector<std::string> devices() const;
  [[nodiscard]] bool is_held() const;
  void release() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct PendingResult;

/// A job that workers attach to by name. It lasts until it is closed or dropped.
class NamedJob {
 public:
  NamedJob(const Client& graph, const std::string& name, JobSpec spec);

  /// What to give JobWorker as the graph.
  [[nodiscard]] std::string address() const;

  /// These throw the job's failure, if it has failed.
  [[nodiscard]] JobProgress progress() const;
  void wait() const;

  /// Waits too. `graph` takes the write, for the job may have started from a pinned client. For a
  /// feature or `row_ids`, row i belongs to `keys[i]`, or if there are none to node i.
  [[nodiscard]] JobResult deliver(const Client& graph, const ResultTarget& target,
                                  const std::string& node_type = {},
                                  std::span<const Key> keys = {}) const;

  struct Part {
    const NamedJob* job;
    std::string node_type;
    std::span<const Key> keys;
  };
  /// Stores the results of jobs, each for another node type, as one version.
  static std::uint64_t store_together(const Client& graph, const std::string& feature,
                                      const std::vector<Part>& parts);

  void cancel() const;
  void close() const;

 private:
  [[nodiscard]] PendingResult await_result(const std::string& node_type,
                                           std::span<const Key> keys) const;

  struct State;
  std::shared_ptr<State> state_;
};

/// Runs a named job's tasks, one at a time, from any process. One thread uses it.
class JobWorker {
 public:
  /// Waits for the job to appear, for as long as the timeout.
  JobWorker(const OpenOptions& graph, const std::string& name, const ClientOptions& options = {});

  [[nodiscard]] const JobSpec& spec() const;

  /// The graph at the job's version.
  [[nodiscard]] Client graph() const;

  /// See TaskRunner for these.
  [[nodiscard]] std::optional<Task> next() const;
  [[nodiscard]] std::vector<std::string> devices() const;
  void write_rows(std::span<const std::uint64_t> rows, std::uint64_t first_column,
                  std::uint64_t columns, std::string_view values) const;
  void write_cells(std::span<const std::uint64_t> rows, std::span<const std::uint64_t> columns,
                   std::string_view values) const;
  bool finish() const;
  void give_up(const std::string& cause) const;

  /// Of the result, once the job is done. See KeptMatrix for the sums.
  [[nodiscard]] Array rows(std::span<const std::uint64_t> rows) const;
  [[nodiscard]] Array sums(std::span<const std::uint64_t> rows, std::span<const std::uint32_t> ends,
                           std::string_view weights) const;

  void close() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace shoal
