#pragma once

#include <atomic>
#include <memory>

#include "actors/actor_host.hpp"
#include "actors/server/cluster_server.hpp"
#include "actors/server/job_host.hpp"
#include "runtime/cluster/vitals.hpp"
#include "runtime/server/replica_driver.hpp"

namespace shoal {

/// The actors of one server of a cluster, and which of them gets each request.
class Dispatcher final : public Service {
 public:
  Dispatcher(const ClusterServerOptions& options, std::shared_ptr<Link> link,
             std::shared_ptr<Store> store, MemberSettings member);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() override { close(); }

  [[nodiscard]] const std::shared_ptr<ServerContext>& server() const { return server_; }

  [[nodiscard]] JobHost& jobs() const { return *jobs_; }

  /// Lets time pass for the replica, unless it is still busy since the last tick.
  void tick() const;
  /// Has the replica look for news from etcd.
  [[nodiscard]] std::function<void()> waker() const { return teller<wire::WorkEnded>(replica_); }
  /// Blocks for a moment. It must not be called once close() has been.
  [[nodiscard]] Vitals vitals() const;

  /// Ends the actors and gives up the directory. Requests then fail as Errc::unavailable.
  void close();

  void handle(Request request, Respond respond, Presence caller) override;
  [[nodiscard]] std::uint64_t progress(bool with_relayed) const override;

 private:
  /// Counts a request as a call of its duties, until it is answered.
  [[nodiscard]] Respond measured(wire::Request::Reader request, Respond respond) const;
  [[noreturn]] void fail_unformed() const;
  void route(wire::Request::Reader request, Call call);

  ActorHost actors_;
  std::shared_ptr<ServerContext> server_;
  ReaderPool gatherers_;  // Apart from the readers, which they wait for.
  std::unique_ptr<JobHost> jobs_;
  ReplicaActor replica_;
  std::shared_ptr<void> tick_claims_ = std::make_shared<char>();
  std::atomic<bool> closed_ = false;
};

}  // namespace shoal
