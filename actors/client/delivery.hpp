#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "actors/client/jobs.hpp"
#include "actors/client/session.hpp"
#include "runtime/jobs/result_pieces.hpp"

namespace shoal {

struct ResultShape {
  std::uint64_t rows = 0;
  ValueType row_type;
  std::string node_type = {};
  std::span<const Key> keys = {};  ///< Each row's node, if that is not its number.
  std::uint64_t memory_bytes = default_merge_bytes;
};

/// Merges what `produce` gives into the target, whole or not at all. `graph` may be pinned only if
/// the target is not a feature. A result in memory is left to `fill`, if there is one.
[[nodiscard]] JobResult deliver_result(const Client& graph, const ResultTarget& target,
                                       const ResultShape& shape,
                                       const std::function<void(MatrixMerge&)>& produce,
                                       const std::function<void(const Array&)>& fill = {});

/// Stores a result that is on a cluster's servers, or will be after `prepare`, as one version. It
/// waits up to the timeout for a server that is lost meanwhile.
///
/// Gives nothing if the result has to come through this process instead: if the target is not a
/// feature, the graph is embedded, or a server is away and the result is small enough for the log.
[[nodiscard]] std::optional<std::uint64_t> store_from_servers(
    const Client& graph, const ResultTarget& target, const ResultShape& shape, bool only_updates,
    const std::function<void()>& prepare, const SendResult& send);

/// Throws unless the nodes that the shape lists all exist.
void require_all_nodes(const Client& graph, const ResultShape& shape);

}  // namespace shoal
