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
#include "runtime/cluster/part_server.hpp"
#include "runtime/cluster/vitals.hpp"
#include "runtime/propagation/hop_worker.hpp"

namespace shoal {

/// A server's side of whole-graph jobs: its workers, its scheduler and devices, and its named jobs.
/// The actor host must outlive it. Thread-safe.
class JobHost {
 public:
  struct Options {
    Settings settings;
    std::filesystem::path
        directory;  ///< For temporary files, and on a cluster for leases and jobs.
    std::shared_ptr<Link> peers = {};  ///< Null for an embedded graph.
  };

  using FindSnapshot = std::function<SnapshotPtr(std::uint64_t version)>;

  /// What it does counts as the progress of `work`, and cancelling that ends it.
  JobHost(ActorHost& actors, Options options, std::shared_ptr<Control> work);
  JobHost(const JobHost&) = delete;
  JobHost& operator=(const JobHost&) = delete;
  ~JobHost() { close(); }

  /// Call once, when holders can reach it to renew their leases. Until then, nothing expires.
  void start_clock();

  /// For a JobRequest, the vitals, or a step of a read. It never blocks, and either throws or will
  /// respond.
  void handle(const Request& request, const Respond& respond, const FindSnapshot& find_snapshot);

  /// These block for a moment. The vitals have no status.
  [[nodiscard]] Survey survey();
  [[nodiscard]] Vitals vitals();

  [[nodiscard]] std::uint64_t progress() const { return work_->ticks(); }
  void close();

 private:
  struct Worker {
    WorkerActor actor;
    std::shared_ptr<void> claims = std::make_shared<char>();
  };

  static WorkerActor::behavior_type worker_actor(const std::shared_ptr<Workspace>& scratch,
                                                 JobHost* host);

  void give_to_worker(JobCall call);
  void route(wire::PropagationCall::Reader request, JobCall call,
             const FindSnapshot& find_snapshot);
  /// On a worker, where it may block.
  [[nodiscard]] Reply answer(wire::Request::Reader request, const JobPayload& payload,
                             Workspace& scratch);
  [[nodiscard]] Seconds now() const;
  void keep_time(const std::stop_token& stop);

  ActorHost& actors_;
  Options options_;
  std::uint64_t started_at_us_ = steady_microseconds();
  std::shared_ptr<Control> work_;
  ResourceHost resources_;
  HopWorker hops_;
  BlockMergerActor block_merger_;  // Started with the first block.
  std::shared_ptr<void> block_claims_ = std::make_shared<char>();
  NamedJobs named_jobs_;
  PartitionLender lender_;
  std::mutex mutex_;  // Held while a request is routed.
  std::vector<Worker> workers_;
  bool is_closed_ = false;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::jthread clock_;
};

}  // namespace shoal
