#pragma once

#include <absl/time/time.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

/// How to read a date such as 01/02/03.
enum class DateOrder : std::uint8_t { dmy, mdy, ymd };
inline constexpr std::array<std::string_view, 3> date_order_names{"dmy", "mdy", "ymd"};

/// Converts between units of time, from seconds to nanoseconds.
inline constexpr std::array<std::int64_t, 10> powers_of_ten{
    1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};

struct Instant {
  std::int64_t seconds = 0;  ///< Since 1970 in UTC, rounded down.
  std::int64_t nanoseconds = 0;
};

/// Reads dates, with or without a time of day and an offset. With no offset they are in UTC,
/// or in the zone that was set.
class DateParser {
 public:
  /// With no order, it reads only what needs none: the year first, or the month by name.
  explicit DateParser(std::optional<DateOrder> order = {});

  /// From an offset such as +02:00, or a name such as Europe/Oslo. False if it is neither.
  [[nodiscard]] bool set_zone(const std::string& zone);

  [[nodiscard]] std::optional<Instant> parse(std::string_view text);

 private:
  std::vector<std::string> formats_;  // The last to match comes first.
  absl::TimeZone zone_;
};

}  // namespace shoal
