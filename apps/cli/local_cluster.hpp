#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "actors/client/client.hpp"
#include "apps/cli/process.hpp"

namespace shoal::cli {

/// The servers of one cluster, each a process on this machine's loopback.
class LocalCluster {
 public:
  /// Server r keeps its data in `directory`/r. With `logs`, it logs to `directory`/r.log.
  /// `flags` go to every `shoal serve`. On etcd, r need not be the rank that the cluster gives it.
  LocalCluster(std::filesystem::path directory, const std::vector<std::uint16_t>& ports,
               std::vector<std::string> flags, bool logs);

  [[nodiscard]] const std::vector<std::string>& peers() const { return peers_; }
  [[nodiscard]] std::filesystem::path directory_of(std::size_t rank) const;
  [[nodiscard]] std::filesystem::path log_of(std::size_t rank) const;

  [[nodiscard]] bool is_on_etcd() const;
  /// On etcd: makes room for another server, and returns its number.
  std::size_t add(std::uint16_t port);

  void start(std::size_t rank, const std::vector<std::string>& own_flags = {});
  /// Null unless it has been started and not forgotten.
  [[nodiscard]] std::unique_ptr<Process>& process(std::size_t rank) { return processes_.at(rank); }

  /// The servers' statuses, through one of them.
  [[nodiscard]] std::vector<ServerStatus> servers(std::size_t through) const;
  /// Empty if all of `ranks` serve one version, and on etcd have a leader and their shares.
  /// Otherwise, how they stand.
  [[nodiscard]] std::string lag_of(const std::vector<std::size_t>& ranks) const;

 private:
  std::filesystem::path directory_;
  std::vector<std::string> flags_;
  bool logs_;
  std::vector<std::string> peers_;
  std::vector<std::unique_ptr<Process>> processes_;
};

/// Loopback ports that nothing listens on, below those that the system gives to outgoing
/// connections.
[[nodiscard]] std::vector<std::uint16_t> free_ports(std::size_t count);

}  // namespace shoal::cli
