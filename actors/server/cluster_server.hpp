#pragma once

#include <memory>
#include <string>

#include "runtime/cluster/server_options.hpp"
#include "runtime/core/observer.hpp"

namespace shoal {

/// One server of a cluster, in this process. Use it through Client::open; a client in the same
/// process reaches it with no socket. Thread-safe.
class ClusterServer {
 public:
  /// Returns once it listens. It serves once it has heard from its peers and caught up.
  explicit ClusterServer(const ClusterServerOptions& options);
  ClusterServer(const ClusterServer&) = delete;
  ClusterServer& operator=(const ClusterServer&) = delete;
  ~ClusterServer();

  /// The cluster's shoal:// address, with this server first.
  [[nodiscard]] const std::string& address() const;

  /// Waits until it has stopped: by close(), at a client's request, or for a failure, which this
  /// throws.
  void wait(const Observer& observer = {}) const;

  /// Stops it, and gives up its directory. Harmless to repeat.
  void close();

 private:
  class Running;

  std::shared_ptr<Running> running_;
};

}  // namespace shoal
