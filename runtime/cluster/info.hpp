#pragma once

#include <string>
#include <vector>

#include "runtime/cluster/reports.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

struct GraphInfo {
  std::uint64_t version = 0;
  Schema schema;
  ClusterLayout layout;
  Totals totals = {};                      ///< With the counts of features.
  std::vector<ServerStatus> servers = {};  ///< None for an embedded graph.
  bool has_degrees = false;
};

/// The graph's version, counts, types, features and servers, as one JSON object.
[[nodiscard]] std::string to_json(const GraphInfo& info);

/// The same for people, in a few lines, with any degrees drawn as bars.
[[nodiscard]] std::string to_text(const GraphInfo& info);
[[nodiscard]] std::string to_text(const std::vector<ServerStatus>& servers);

/// A sentence for each thing that is under way or amiss in the cluster as a whole.
[[nodiscard]] std::vector<std::string> cluster_notes(const std::vector<ServerStatus>& servers);

}  // namespace shoal
