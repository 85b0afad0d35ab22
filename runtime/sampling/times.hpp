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

/// Throws if the seeds' times plainly count another unit than those that they are compared with.
void check_seed_times(const Schema& schema, const TimeOptions& time, const TimeTables& tables,
                      std::span<const std::int64_t> times);

/// Whether the sample judges a type's edges by their own times.
[[nodiscard]] bool uses_own_times(const Schema& schema, const TimeOptions& time,
                                  const TimeTables& tables, std::size_t edge_type);

/// Throws if a type that time does not limit has dates, unless the options name it as timeless.
void refuse_unused_dates(const Schema& schema, const TimeOptions& time, std::size_t edge_type);

/// The unit for dates that are given as the seeds' times. Throws if the times that they would be
/// compared with may not be dates.
[[nodiscard]] int seed_time_digits(const Schema& schema, const TimeOptions& time);

/// As times_at(), but the latest that each value may stand for: a node's date is rounded down.
[[nodiscard]] std::vector<std::int64_t> latest_times_at(Source& source, const ValueTable& table,
                                                        std::span<const Key> keys);

/// The values of one of those tables.
[[nodiscard]] std::vector<std::int64_t> times_at(Source& source, const ValueTable& table,
                                                 std::span<const Key> keys, const Fill& fill = {});

}  // namespace shoal
