#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "runtime/core/observer.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

struct ClusterServerOptions {
  std::filesystem::path directory;
  std::string peers;  ///< Every server's HOST:PORT in order of rank, with commas between.
  std::uint32_t rank = 0;
  std::uint32_t replicas = 1;
  std::uint32_t partitions = default_partitions;
  std::size_t threads = 0;  ///< The most cores to keep busy. 0 is all that the process may use.
  std::string listen = {};  ///< Where to listen, if not at this rank's own address.
  std::filesystem::path tls = {};  ///< A directory from make_certificates.
  bool insecure = false;           ///< Without TLS, allows any address and admits anyone.
  std::size_t connections_max = 1024;
  std::filesystem::path config = {};  ///< Its resources and devices: TOML, or a yarn-site.xml.
  std::string job_capacity = {};      ///< A capacity vector, in place of the file's.
  std::string metrics = {};           ///< HOST:PORT, at which to serve Prometheus.
  bool allow_other_users = false;     ///< Without TLS, admits every user of this machine.
};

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
