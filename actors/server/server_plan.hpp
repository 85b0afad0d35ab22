#pragma once

#include <optional>

#include "actors/net/gateway.hpp"
#include "runtime/cluster/server_options.hpp"
#include "runtime/etcd/etcd_keys.hpp"
#include "runtime/server/replica_driver.hpp"

namespace shoal {

/// What a server's options come to, once they have been checked and its directory is open.
struct ServerPlan {
  /// Throws if they are not safe, or do not fit each other or the directory.
  explicit ServerPlan(const ClusterServerOptions& options);

  MemberSettings member;
  GatewayOptions gateway;
  std::optional<EtcdKeys> etcd;
  std::shared_ptr<Store> store;
  RosterPtr roster;
};

}  // namespace shoal
