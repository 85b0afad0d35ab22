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

/// The times that limit a read of one edge type at a time, which goes by the edges' own.
class Window {
 public:
  /// Throws unless they are for so many keys and some of the types has times, or if following the
  /// types in that direction could still reach what is later. It refers to `given`.
  Window(const Schema& schema, const TimeWindow& given, std::size_t keys,
         const std::vector<std::size_t>& edge_types, Direction direction);

  [[nodiscard]] bool is_open() const { return until_.empty(); }

  /// Limits a hop over the keys from `first` on, if its type has times. It needs `inputs`.
  void limit(Hop& hop, std::size_t first) const;

  /// Both are empty unless the type has times.
  struct Bounds {
    std::vector<std::int64_t> until = {};
    std::vector<std::int64_t> since = {};
  };
  [[nodiscard]] Bounds at(std::size_t edge_type, std::span<const std::size_t> places) const;

 private:
  const Schema& schema_;
  std::vector<std::int64_t> until_;
  std::span<const std::int64_t> since_;
};

/// As times_at(), but the latest that each value may stand for: a node's date is rounded down.
[[nodiscard]] std::vector<std::int64_t> latest_times_at(Source& source, const ValueTable& table,
                                                        std::span<const Key> keys);

/// The values of one of those tables.
[[nodiscard]] std::vector<std::int64_t> times_at(Source& source, const ValueTable& table,
                                                 std::span<const Key> keys, const Fill& fill = {});

}  // namespace shoal
