#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/jobs/server_resources.hpp"
#include "runtime/propagation/hop_sums.hpp"

namespace shoal {

/// Runs hops' tasks on a server, each under a lease: on a device where asked to, on another if that
/// fails, and on the CPU when none is left. Thread-safe.
class HopRunner {
 public:
  struct Run {
    Buffer values = {};
    std::string ran_on = {};
    std::vector<std::string> warnings = {};
    Seconds took{0};
  };

  explicit HopRunner(ServerResources& resources) : resources_(resources) {}

  [[nodiscard]] Run run(const HopSums& sums);

 private:
  [[nodiscard]] Run run_leased(const HopSums& sums, const std::string& kind,
                               std::vector<std::string> among = {});
  [[nodiscard]] Run run_on_device(const HopSums& sums, const std::string& kind,
                                  const std::vector<std::string>& among);
  [[nodiscard]] std::vector<std::string> faster_devices(const HopSums& sums);
  [[nodiscard]] bool wins_trial(const HopSums& sums, const std::string& alias, double cores);

  ServerResources& resources_;
  std::mutex mutex_;
  std::map<std::string, bool> is_faster_;  // False while its trial runs.
};

}  // namespace shoal
