#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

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
  std::string feature_cache = {};     ///< A size, for rows of features that are larger than memory.

  // For a cluster on etcd, in place of `peers` and `rank`. It needs `listen`.
  std::string etcd = {};  ///< URLs, with commas between.
  std::string name = "shoal";
  std::string advertise = {};           ///< How others reach it, if not at `listen`.
  std::filesystem::path etcd_tls = {};  ///< Has ca.pem, and perhaps client.pem and client.key.
  std::uint32_t repair_delay = 30;      ///< Seconds until a dead server's partitions are copied.
  std::string move_rate = "24Mi";       ///< The most bytes a second that it receives of partitions.
  bool stay_when_drained = false;
};

/// From the flags of `shoal serve` that were given, by their names. Each of the others comes from
/// its variable SHOAL_SERVER_*, and else from the top of the `config` file. With no rank, it takes
/// torchrun's or Slurm's, and puts that in place of "{rank}". Throws Errc::invalid_argument.
[[nodiscard]] ClusterServerOptions server_options(std::map<std::string, std::string> flags);

}  // namespace shoal
