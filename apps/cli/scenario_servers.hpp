#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "apps/cli/expectations.hpp"
#include "apps/cli/local_cluster.hpp"

namespace shoal::cli {

// Ends a scenario that would hang. A command has its own, shorter timeout.
inline constexpr std::chrono::seconds patience(120);

/// Polls `is_done` for as long as a scenario waits for anything.
bool eventually(const auto& is_done) {
  for (const auto deadline = std::chrono::steady_clock::now() + patience; !is_done();) {
    if (was_signalled()) fail(Errc::cancelled, "The scenario was interrupted.");
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

/// Waits for the process to end, and returns its status.
int finish(Process& process);

/// The servers that a scenario starts and breaks. They end with this object.
class ScenarioServers {
 public:
  /// `words` are those of the step `start`.
  void start(const std::filesystem::path& directory, const Lines& words);
  /// Starts the `etcd` that is on the PATH, for them to name.
  void start_etcd(const std::filesystem::path& directory);
  /// Starts one more server on etcd, and does not wait for it.
  void join();
  void stop() {
    cluster_.reset();
    etcd_.reset();
  }

  /// Waits until every running server serves one version.
  void await() const;

  /// Carries out a step such as `kill 1`. `signal` is 0 for one that sends none.
  void control(const std::string& verb, const std::string& server, int signal);

  /// The number of a server that a step names: by that, or as the `leader` or the `former-leader`.
  [[nodiscard]] std::size_t rank_of(const std::string& text);
  [[nodiscard]] bool is_running(std::size_t rank) const { return !!cluster().process(rank); }
  /// Empty before start_etcd().
  [[nodiscard]] std::string etcd_url() const;

  /// None before start().
  [[nodiscard]] Lines peers() const { return cluster_ ? cluster_->peers() : Lines(); }

  /// The end of each server's log.
  [[nodiscard]] std::string logs() const;

 private:
  [[nodiscard]] LocalCluster& cluster() const;
  [[nodiscard]] std::vector<std::size_t> running() const;
  [[nodiscard]] std::size_t find_leader() const;
  void control_etcd(const std::string& verb, int signal);
  void run_etcd();

  std::unique_ptr<LocalCluster> cluster_;
  std::set<std::size_t> paused_;
  std::optional<std::size_t> former_leader_;
  std::filesystem::path etcd_directory_;
  std::vector<std::uint16_t> etcd_ports_;  // For clients, and for its peers.
  std::unique_ptr<Process> etcd_;
};

}  // namespace shoal::cli
