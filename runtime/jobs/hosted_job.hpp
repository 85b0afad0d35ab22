#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/cluster/link.hpp"
#include "runtime/jobs/job.hpp"
#include "runtime/jobs/job_journal.hpp"

namespace shoal {

/// messages/jobs.capnp describes the fields.
struct JournalState {
  std::uint64_t term = 0;
  std::uint64_t bytes = 0;
  bool is_running = false;
};

/// A named job on one of its hosts, which either runs it or keeps a copy of its journal.
///
/// The host that runs it answers a change once it is in its own journal and in those of the hosts
/// that it can reach. A host that is called, and finds that no other runs the job or has a better
/// journal, replays its own and takes over under a higher term. Should two run it at once, each
/// still counts a task once, and the one with the lower term stops when they meet.
///
/// One thread uses it, except where noted.
class HostedJob {
 public:
  struct Surroundings {
    MergeSettings merge;          ///< The journal goes beside what it spills.
    std::shared_ptr<Link> peers;  ///< Null for an embedded graph, which keeps no journal.
  };

  /// With no calls yet.
  HostedJob(JobJournal::Head head, Surroundings surroundings);
  HostedJob(JobJournal journal, Surroundings surroundings);
  HostedJob(const HostedJob&) = delete;
  HostedJob& operator=(const HostedJob&) = delete;
  ~HostedJob();

  /// `now` is when the call arrived.
  [[nodiscard]] Reply answer(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                             Control& control);

  // Any thread may call these.

  [[nodiscard]] JournalState state() const;
  /// Nothing unless it runs here.
  [[nodiscard]] std::optional<JobProgress> progress() const;
  /// Its journal goes when it does.
  void discard() { is_discarded_ = true; }

 private:
  struct OtherHost {
    std::uint64_t bytes = 0;  // Of its journal, as far as is known.
    SteadyClock::time_point heard_at = {};
    SteadyClock::time_point retry_at = {};
  };

  [[nodiscard]] Reply carry_out(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                                Control& control);
  [[nodiscard]] Reply apply(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                            Control& control);
  void record(wire::NamedCall::Reader call, const Columns& columns);
  void start(wire::JobSpec::Reader spec);
  void take_over(Seconds now, Control& control);
  void send_copies(Control& control);
  void take_copy(wire::NamedCall::Copy::Reader copy, const Columns& columns);
  [[nodiscard]] Request request(const auto& fill, Columns columns = {}) const;
  [[nodiscard]] JobJournal& journal();
  void show();

  JobJournal::Head head_;
  Surroundings surroundings_;
  std::optional<JobJournal> journal_;
  std::unique_ptr<Job> job_;  // Set while it runs here.
  std::map<std::uint32_t, OtherHost> others_;
  std::atomic<bool> is_discarded_ = false;

  mutable std::mutex mutex_;  // Guards the rest.
  JournalState state_;
  std::optional<JobProgress> progress_;
};

[[nodiscard]] Reply journal_reply(const JournalState& state);

}  // namespace shoal
