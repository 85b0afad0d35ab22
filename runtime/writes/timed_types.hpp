#pragma once

#include <map>
#include <set>

#include "runtime/graph/schema.hpp"

namespace shoal {

/// The types that an expiry applies to, by index.
struct TimedTypes {
  std::set<std::size_t> edges;
  std::map<std::size_t, Feature> nodes;  ///< Each with the feature that holds its times.

  /// The unit that all their times count since 1970. Throws if some may not be dates.
  [[nodiscard]] int digits(const Schema& schema) const;

  /// Throws if `before` plainly counts another unit than their dates do.
  void check_unit(const Schema& schema, std::int64_t before) const;
};

/// The named type or, if `type` is empty, every type that has times. A node's time is its feature
/// `time_feature`, by default "time". Throws if there is none.
[[nodiscard]] TimedTypes types_to_expire(const Schema& schema, const std::string& type,
                                         const std::string& time_feature);

[[nodiscard]] bool can_hold_times(const ValueType& type);

}  // namespace shoal
