#pragma once

#include <functional>

#include "runtime/core/observer.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/graph/staging_area.hpp"

namespace shoal {

struct EdgeRow {
  std::uint64_t id;
  Key source;
  Key destination;
  std::int64_t time;
  float weight;
};

/// Visits a type's edges in order of id. One pass over the lists sorts them into windows of ids,
/// which wait on disk past the budget, at 12 bytes an edge or more.
void for_each_edge(const Snapshot& snapshot, std::size_t type, const SpillPolicy& spill,
                   const Observer& observer, const std::function<void(const EdgeRow&)>& visit);

}  // namespace shoal
