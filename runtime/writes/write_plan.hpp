#pragma once

#include <vector>

#include "runtime/writes/write.hpp"

namespace shoal {

/// Where a Write's changes go in the graph as it is now, which other writes may have changed
/// since that one began.
struct WritePlan {
  struct Target {
    std::size_t type = 0;
    std::vector<std::size_t> features;
    std::uint64_t first_edge_id = 0;
  };

  Schema schema;              ///< The graph's after the write, but with the features it drops.
  std::vector<Target> nodes;  ///< One for each of Write::nodes.
  std::vector<Target> edges;  ///< One for each of Write::edges.
};

/// Throws if the write's types conflict with `current`.
[[nodiscard]] WritePlan plan_write(const Schema& current, const Write& write);

}  // namespace shoal
