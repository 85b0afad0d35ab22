#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shoal {

/// Units are named by their digits: 0 for seconds, 3 for milliseconds, and so on to 9.
inline constexpr int time_digits_max = 9;

/// What a graph knows of its times. Every date is stored as a count of one unit since 1970. Times
/// that are given as numbers are stored as they are, and may count anything.
struct TimeUnit {
  std::optional<int> digits = {};                  ///< Fixed by the graph's first date.
  bool edges_are_dates = false;                    ///< The edges' own times count that unit.
  std::optional<std::int64_t> latest_number = {};  ///< Of the edges' times that came as numbers.

  /// The unit for a feature's dates. Throws if the graph has another than the one `asked` for.
  [[nodiscard]] int for_feature(std::optional<int> asked = {}) const;
  /// The unit for dates that meet the edges' times. Also throws if those may not be dates.
  [[nodiscard]] int for_edges(std::optional<int> asked = {}) const;

  /// The unit that the edges' own times count since 1970, if that is known or plain to see.
  [[nodiscard]] std::optional<int> of_edges() const;

  /// Notes the latest of some edges' times. Throws if it plainly counts another unit than they do.
  void add_number(std::int64_t latest);

  /// Throws if the two have different units.
  void merge(const TimeUnit& other);
};

/// The usual unit, if any, in which `time` is a date from 1985 to 2100. Such a span keeps the
/// units apart, and leaves out years, counters and numbers like 20240131.
[[nodiscard]] std::optional<int> likely_time_digits(std::int64_t time);

/// Throws if `time`, a number given as a count of the unit, is plainly a date in another form.
void check_time_count(std::int64_t time, int digits);

/// Such as "milliseconds".
[[nodiscard]] std::string time_unit_name(int digits);

}  // namespace shoal
