#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cluster/reports.hpp"
#include "runtime/graph/scan_plan.hpp"

namespace shoal {

/// What is on the disks now, whichever version is read.
struct StorageInfo {
  std::map<std::string, std::uint64_t> tags = {};
  /// Of an embedded graph's directory, or of each server's that answers, in their order.
  std::vector<std::optional<std::uint64_t>> disk_bytes = {};
};

struct GraphInfo {
  std::uint64_t version = 0;
  Schema schema;
  ClusterLayout layout;
  Totals totals = {};                      ///< With the counts of features.
  std::vector<ServerStatus> servers = {};  ///< None for an embedded graph.
  std::map<std::pair<Scan::Figure, TableId>, ScanResult> scans = {};  ///< Those asked for.
  /// Only in a full description, which also gives each feature's missing values.
  std::optional<StorageInfo> storage = {};
};

/// All of it, as one JSON object. A figure that was left out is null.
[[nodiscard]] std::string to_json(const GraphInfo& info);

/// The same for people, with the incoming degrees drawn as bars.
[[nodiscard]] std::string to_text(const GraphInfo& info);
[[nodiscard]] std::string to_text(const std::vector<ServerStatus>& servers);

/// A sentence for each thing that is under way or amiss in the cluster as a whole.
[[nodiscard]] std::vector<std::string> cluster_notes(const std::vector<ServerStatus>& servers);

}  // namespace shoal
