#include "runtime/formats/dates.hpp"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>

namespace shoal {
namespace {

template <class Integer>
std::optional<TimeCount> scale(Integer digits, int exponent, Rounding rounding) {
  for (; exponent < 0 && digits % 10 == 0; ++exponent) digits /= 10;
  const int digits_lost = std::max(0, -exponent);
  const int away = rounding == Rounding::up ? 1 : -1;
  const bool rounds_away = digits_lost > 0 && (digits > 0) == (away > 0);
  for (; exponent < 0 && digits != 0; ++exponent) digits /= 10;
  std::int64_t value = 0;
  bool overflows = __builtin_add_overflow(digits, rounds_away ? away : 0, &value);
  for (; exponent > 0 && !overflows; --exponent)
    overflows = __builtin_mul_overflow(value, 10, &value);
  return overflows ? std::nullopt : std::optional(TimeCount{value, digits_lost});
}

}  // namespace

std::optional<TimeCount> count_time(Decimal seconds, int digits, Rounding rounding) {
  const int exponent = seconds.digits == 0 ? 0 : seconds.exponent + digits;
  // Nearly all fit in 64 bits, where division is several times as fast.
  const auto narrow = static_cast<std::int64_t>(seconds.digits);
  return narrow == seconds.digits ? scale(narrow, exponent, rounding)
                                  : scale(seconds.digits, exponent, rounding);
}

DateParser::DateParser(std::optional<DateOrder> order) {
  std::vector<std::string> days{"%E4Y-%m-%d", "%E4Y/%m/%d",  "%E4Y.%m.%d", "%d %b %E4Y",
                                "%d-%b-%E4Y", "%b %d, %E4Y", "%b %d %E4Y", "%a, %d %b %E4Y"};
  for (const char mark : {'/', '.', '-'}) {
    if (order == DateOrder::ymd) days.push_back(fmt::format("%y{0}%m{0}%d", mark));
    for (const char* year : {"%E4Y", "%y"}) {
      if (order == DateOrder::dmy) days.push_back(fmt::format("%d{0}%m{0}{1}", mark, year));
      if (order == DateOrder::mdy) days.push_back(fmt::format("%m{0}%d{0}{1}", mark, year));
    }
  }
  if (order == DateOrder::dmy) days.emplace_back("%d-%b-%y");
  for (const std::string& day : days) {
    formats_.push_back(day);
    for (const char* time :
         {"%ET%H:%M:%E*S", " %H:%M:%E*S", "%ET%H:%M", " %H:%M", " %I:%M:%E*S %p", " %I:%M %p"}) {
      for (const char* zone : {"", " %Ez", " UTC", " GMT"}) formats_.push_back(day + time + zone);
    }
  }
  formats_.emplace_back("%E4Y%m%d");
  for (const char* zone : {"", "%Ez"})
    formats_.push_back(std::string("%E4Y%m%d%ET%H%M%E*S") + zone);
}

bool DateParser::set_zone(const std::string& zone) {
  if (absl::Time epoch; absl::ParseTime("%Ez", zone, &epoch, nullptr)) {
    zone_ = absl::FixedTimeZone(static_cast<int>(-absl::ToUnixSeconds(epoch)));
    return true;
  }
  // Abseil would also take a path, and the name of this machine's own zone.
  return !zone.starts_with('/') && zone.find_first_of(".:") == std::string::npos &&
         zone != "localtime" && absl::LoadTimeZone(zone, &zone_);
}

std::optional<Instant> DateParser::parse(std::string_view text) {
  constexpr std::size_t bytes_max = 96;
  // Abseil would also take "infinite-past", and stop reading at a null.
  if (text.size() > bytes_max || text.find_first_of("0123456789") == std::string_view::npos ||
      text.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  // Java, and so Neo4j, ends a date with its zone's name, as in [Europe/Oslo].
  if (const std::size_t mark = text.find('['); mark != std::string_view::npos) {
    const absl::TimeZone own = zone_;
    const std::string name(text.substr(mark + 1, text.size() - mark - 2));
    const auto instant =
        text.ends_with(']') && set_zone(name) ? parse(text.substr(0, mark)) : std::nullopt;
    zone_ = own;
    return instant;
  }
  const bool names_utc = text.ends_with(" UTC") || text.ends_with(" GMT");
  const absl::TimeZone zone = names_utc ? absl::UTCTimeZone() : zone_;
  absl::Time time;
  const auto format = std::ranges::find_if(formats_, [&](const std::string& each) {
    // With fewer digits, the month and the day could be split two ways.
    return (each != "%E4Y%m%d" || text.size() == 8) &&
           absl::ParseTime(each, {text.data(), text.size()}, zone, &time, nullptr);
  });
  if (format == formats_.end()) return std::nullopt;
  std::rotate(formats_.begin(), format, format + 1);
  const std::int64_t seconds = absl::ToUnixSeconds(time);
  return Instant{seconds, absl::ToInt64Nanoseconds(time - absl::FromUnixSeconds(seconds))};
}

}  // namespace shoal
