#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "actors/job.hpp"
#include "actors/server/resource_host.hpp"
#include "runtime/jobs/hop_runner.hpp"

namespace shoal {

/// A server's side of whole-graph jobs: its workers, its scheduler and devices, and its named jobs.
/// The actor host must outlive it. Thread-safe.
class JobHost {
 public:
  struct Options {
    Settings settings;
    std::filesystem::path directory;  ///< For files with no names, and on a cluster for the leases.
    ClusterLayout layout;
    std::uint32_t rank = 0;
    bool is_embedded = false;
  };

  using FindSnapshot = std::function<SnapshotPtr(std::uint64_t version)>;

  /// What it does counts as the progress of `work`, and cancelling that ends it.
  JobHost(ActorHost& actors, Options options, std::shared_ptr<Control> work);
  JobHost(const JobHost&) = delete;
  JobHost& operator=(const JobHost&) = delete;
  ~JobHost() { close(); }

  /// Call once, when holders can reach it to renew their leases. Until then, nothing expires.
  void start_clock();

  /// For a JobRequest, or a step of a read. It never blocks, and either throws or will respond.
  void handle(const Request& request, const Respond& respond, const FindSnapshot& find_snapshot);

  /// Answers any other request on a worker, where `answer` may block.
  void answer_later(const Request& request, const Respond& respond, std::function<Reply()> answer);

  /// Blocks for a moment.
  [[nodiscard]] Survey survey();
  [[nodiscard]] std::uint64_t progress() const { return work_->ticks(); }
  void close();

 private:
  using Work = std::function<Reply(wire::Request::Reader, Workspace&, Control&)>;

  struct Worker {
    WorkerActor actor;
    std::shared_ptr<void> claims = std::make_shared<char>();
  };

  void route(wire::Request::Reader in, const Request& request, const Respond& respond,
             const FindSnapshot& find_snapshot);
  void give_to_worker(const Request& request, const Respond& respond, Work work);
  [[nodiscard]] Reply answer_survey(bool finds_devices, Control& control);
  [[nodiscard]] Seconds now() const;
  void keep_time(const std::stop_token& stop);

  ActorHost& actors_;
  Options options_;
  std::shared_ptr<Control> work_;
  ResourceHost resources_;
  HopTables tables_;
  HopRunner hops_;
  NamedJobs named_jobs_;
  PartitionLender lender_;
  std::mutex mutex_;  // Held while a request is routed.
  std::vector<Worker> workers_;
  bool is_closed_ = false;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::jthread clock_;
};

}  // namespace shoal
