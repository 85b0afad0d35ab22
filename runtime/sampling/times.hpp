#pragma once

#include <optional>
#include <vector>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Where a temporal sample finds times, other than with the edges themselves.
struct TimeTables {
  std::vector<std::optional<ValueTable>> of_nodes;  ///< By node type.
  /// By edge type: the feature, of the edges or of their sources, that they are judged by.
  std::vector<std::optional<ValueTable>> of_edges;
};

/// Throws unless the options name times that the graph has. With none, there are no tables.
[[nodiscard]] TimeTables find_times(const Schema& schema, const std::optional<TimeOptions>& time);

/// The values of one of those tables.
[[nodiscard]] std::vector<std::int64_t> times_at(Source& source, const ValueTable& table,
                                                 std::span<const Key> keys);

}  // namespace shoal
