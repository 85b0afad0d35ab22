#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "actors/actor_host.hpp"
#include "actors/job_interfaces.hpp"
#include "runtime/jobs/hosted_job.hpp"

namespace shoal {

/// A server's named jobs, each an actor. Thread-safe.
class NamedJobs {
 public:
  static constexpr std::size_t jobs_max = 1024;

  /// Journals and results wait in `directory`. With `peers`, it takes back the journals that are
  /// there. The jobs' work counts as the progress of `work`.
  NamedJobs(ActorHost& actors, const std::filesystem::path& directory, std::shared_ptr<Link> peers,
            std::shared_ptr<Control> work);

  /// It never blocks, and either throws or will respond.
  void hand(wire::NamedCall::Reader call, JobCall whole);

  /// Drops the jobs whose owners have fallen silent.
  void expire(Seconds now);
  [[nodiscard]] std::vector<JobProgress> progress() const;
  /// Their journals stay.
  void clear();

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<HostedJob> job;
    JobActor actor;  // It ends with this reference, once it has answered what it was sent.
    Seconds kept_at;
    /// False after a restart until the owner is heard from, for it may have closed the job.
    bool is_wanted = true;
  };
  using Entries = std::map<std::uint64_t, Entry>;

  Entries::iterator add(std::uint64_t id, std::string name, std::shared_ptr<HostedJob> job,
                        Seconds now);
  [[nodiscard]] Entries::iterator find_named(const std::string& name);
  [[nodiscard]] Entries::iterator find_or_add(wire::NamedCall::Reader call, Seconds now);
  void end(std::uint64_t id, Seconds now);

  ActorHost& actors_;
  HostedJob::Surroundings surroundings_;
  std::shared_ptr<Control> work_;
  mutable std::mutex mutex_;
  Entries jobs_;
  std::map<std::uint64_t, Seconds> ended_;  // Lately, with when.
};

}  // namespace shoal
