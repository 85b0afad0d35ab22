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
  void stop() { cluster_.reset(); }

  /// Waits until every running server serves one version.
  void await() const;

  /// Carries out a step such as `kill 1`. `signal` is 0 for one that sends none.
  void control(const std::string& verb, const std::string& server, int signal);

  /// None before start().
  [[nodiscard]] Lines peers() const { return cluster_ ? cluster_->peers() : Lines(); }

  /// The end of each server's log.
  [[nodiscard]] std::string logs() const;

 private:
  [[nodiscard]] LocalCluster& cluster() const;
  [[nodiscard]] std::size_t rank_of(const std::string& text) const;

  std::unique_ptr<LocalCluster> cluster_;
  std::set<std::size_t> paused_;
};

}  // namespace shoal::cli
