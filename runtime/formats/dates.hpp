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

__extension__ using Int128 = __int128;

/// digits x 10^exponent, exactly.
struct Decimal {
  Int128 digits = 0;
  int exponent = 0;
};

enum class Rounding : std::uint8_t { down, up };

struct TimeCount {
  std::int64_t value;
  int digits_lost;  ///< To rounding.
};

/// `seconds` as a count of 10^-digits of them. Nothing if int64 cannot hold that.
[[nodiscard]] std::optional<TimeCount> count_time(Decimal seconds, int digits, Rounding rounding);

struct Instant {
  std::int64_t seconds = 0;  ///< Since 1970 in UTC, rounded down.
  std::int64_t nanoseconds = 0;

  [[nodiscard]] Decimal exact() const {
    return {Int128{seconds} * 1'000'000'000 + nanoseconds, -9};
  }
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
