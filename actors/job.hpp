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

namespace shoal {

/// A server's named jobs, each an actor. Thread-safe.
class NamedJobs {
 public:
  static constexpr std::size_t jobs_max = 64;

  /// Results wait in `directory`, in files with no names.
  NamedJobs(ActorHost& actors, std::filesystem::path directory)
      : actors_(actors), directory_(std::move(directory)) {}

  /// Creates a job, or does nothing if it has been. This may wait for the disk.
  void create(wire::NamedCall::Reader call, Seconds now);

  /// Any other call. It never blocks.
  void hand(wire::NamedCall::Reader call, JobCall whole);

  /// Drops the jobs whose owners have fallen silent.
  void expire(Seconds now);
  [[nodiscard]] std::vector<JobProgress> progress() const;
  void clear();

  struct Shown {
    std::mutex mutex;
    JobProgress progress;
  };

 private:
  struct Entry {
    std::uint64_t id;
    JobActor actor;  // It ends with this reference, once it has answered what it was sent.
    std::shared_ptr<Shown> shown;
    Seconds kept_at;
  };

  ActorHost& actors_;
  std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> jobs_;
};

}  // namespace shoal
