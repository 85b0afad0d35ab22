#pragma once

#include <thread>

#include "runtime/cluster/server_options.hpp"
#include "runtime/etcd/etcd_keys.hpp"
#include "runtime/server/server_context.hpp"

namespace shoal {

/// Throws Errc::wrong_cluster if the options name other replicas or partitions than a cluster has.
/// Those that were left out are the cluster's.
void require_layout(const ClusterServerOptions& options, const ClusterLayout& cluster);

/// A server's thread for etcd. It keeps the server registered, passes on the roster and the leader,
/// and writes what its Coordinator decides. Nothing else in the server ever waits for etcd.
class EtcdMember {
 public:
  /// `wake` has the replica look for news.
  EtcdMember(EtcdKeys keys, ClusterServerOptions options, std::shared_ptr<ServerContext> server,
             std::function<void()> wake);

 private:
  void run(const std::stop_token& stop);
  /// Returns how long the next round can wait.
  [[nodiscard]] Seconds take_round();
  void enroll(const Registration& own);
  /// False if it is another cluster's.
  [[nodiscard]] bool accept(const Roster& roster, const ReplicaReport& own) const;
  void wait_for_leader(const Roster& roster);
  void set_health(const MemberState::Health& health) const;

  EtcdKeys keys_;
  ClusterServerOptions options_;
  std::shared_ptr<ServerContext> server_;
  std::function<void()> wake_;
  Coordinator coordinator_;
  SteadyClock::time_point renew_at_;
  std::optional<SteadyClock::time_point> refused_since_;
  std::optional<SteadyClock::time_point> leaderless_since_;
  std::jthread thread_;
};

}  // namespace shoal
