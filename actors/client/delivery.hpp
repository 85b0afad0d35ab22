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
  bool only_updates = false;       ///< As a feature, it creates no nodes.
  std::span<const Key> keys = {};  ///< Each row's node, if that is not its number.
  std::uint64_t memory_bytes = default_merge_bytes;
};

/// A matrix, and how to get it.
struct PendingResult {
  ResultShape shape;
  std::function<void(MatrixMerge&)> merge;
  std::function<void(const Array&)> fill = {};  ///< If set, it is used for a result in memory.
};

/// Throws if it names both a feature and a file.
void check_target(const ResultTarget& target);

/// Takes the result to a file or to memory, whole or not at all.
[[nodiscard]] JobResult deliver_result(const Client& graph, const ResultTarget& target,
                                       const PendingResult& result);

/// Stores results, each of another node type, as one version. They pass through this process.
[[nodiscard]] JobResult store_results(const Client& graph, const std::string& feature,
                                      std::span<const PendingResult> results);

/// The same for results that are on a cluster's servers, or will be after `prepare`. It waits up to
/// the timeout for a server that is lost meanwhile.
///
/// Gives nothing if they have to pass through this process after all: if the graph is embedded, or
/// if a server is away and they are small enough for the log.
[[nodiscard]] std::optional<std::uint64_t> store_from_servers(
    const Client& graph, const std::string& feature, std::span<const PendingResult> results,
    const std::function<void()>& prepare, const SendResult& send);

}  // namespace shoal
