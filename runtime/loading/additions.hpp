#pragma once

#include "runtime/graph/snapshot.hpp"
#include "runtime/loading/load_request.hpp"
#include "runtime/loading/node_directory.hpp"

namespace shoal {

/// The lines that end a load's summary: what it added to each type, and what the graph has then.
/// `schema` and `after` are the graph's after the load.
[[nodiscard]] std::string describe_additions(const Schema& schema, const Totals& before,
                                             const Totals& after, std::uint64_t version);

/// A dry run: reads the sources as a load would, keeping only the keys of their nodes.
[[nodiscard]] LoadResult dry_run_load(const LoadRequest& request, const ExistingGraph& existing,
                                      const Observer& observer);

}  // namespace shoal
