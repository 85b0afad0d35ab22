#pragma once

#include <functional>

#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

/// The graph as it was before a load, and the reads that the load may make of it.
/// The default is an empty graph, of which nothing is asked.
struct ExistingGraph {
  Schema schema = {};
  Totals totals = {};
  /// The keys of every node of a type.
  std::function<Buffer(const std::string& node_type)> nodes = {};
  std::function<Batch(const SampleQuery&)> sample = {};
};

}  // namespace shoal
