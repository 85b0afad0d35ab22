#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "actors/client/jobs.hpp"
#include "actors/client/session.hpp"

namespace shoal {

struct ResultShape {
  std::uint64_t rows = 0;
  ValueType row_type;
  std::string node_type = {};
  std::span<const Key> keys = {};  ///< Each row's node, if that is not its number.
  std::uint64_t memory_bytes = default_merge_bytes;
};

/// Merges what `produce` gives into the target, whole or not at all. `graph` may be pinned only if
/// the target is not a feature.
[[nodiscard]] JobResult deliver_result(const Client& graph, const ResultTarget& target,
                                       const ResultShape& shape,
                                       const std::function<void(MatrixMerge&)>& produce);

}  // namespace shoal
