#include "runtime/graph/time_unit.hpp"

#include <algorithm>
#include <array>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

std::string scale_flag(int digits) { return "--time-scale 1" + std::string(digits, '0'); }

/// Such as 2024, 20240131, 202401311200 or 20240131120000.
bool spells_date(std::int64_t time) {
  const auto is_year = [](std::int64_t year) { return year >= 1900 && year <= 2100; };
  const auto is_day = [&](std::int64_t day) {
    const std::int64_t month = day / 100 % 100;
    return is_year(day / 10'000) && month >= 1 && month <= 12 && day % 100 >= 1 && day % 100 <= 31;
  };
  return is_year(time) || is_day(time) || is_day(time / 10'000) || is_day(time / 1'000'000);
}

}  // namespace

std::optional<int> likely_time_digits(std::int64_t time) {
  constexpr std::int64_t first_second = 473'385'600;
  constexpr std::int64_t last_second = 4'102'444'800;
  for (int digits = 0; digits <= time_digits_max; digits += 3, time /= 1000) {
    if (time >= first_second && time <= last_second) return digits;
  }
  return std::nullopt;
}

std::string time_unit_name(int digits) {
  constexpr std::array names{"seconds", "milliseconds", "microseconds", "nanoseconds"};
  return digits % 3 == 0 ? names.at(digits / 3) : fmt::format("units of 1e-{} s", digits);
}

void check_time_count(std::int64_t time, int digits) {
  const auto likely = likely_time_digits(time);
  if (likely && likely != digits) {
    fail(Errc::type_mismatch,
         "The time {} looks like {} since 1970, but the graph counts {}. Give dates, or {}.", time,
         time_unit_name(*likely), time_unit_name(digits),
         *likely < digits
             ? "multiply the numbers, as a load does with " + scale_flag(digits - *likely)
             : "divide the numbers. A new graph takes its unit from the first edges "
               "or dates that it gets");
  }
  if (!likely && spells_date(time)) {
    fail(Errc::type_mismatch,
         "The time {} looks like a year or a date in digits, but the graph counts {} since 1970. "
         "Give dates, or load them with --dates ymd.",
         time, time_unit_name(digits));
  }
}

std::optional<int> TimeUnit::of_edges() const {
  return edges_are_dates ? digits : likely_time_digits(latest_number.value_or(0));
}

int TimeUnit::for_feature(std::optional<int> asked) const {
  const auto known = digits ? digits : of_edges();
  if (known && asked && known != asked) {
    fail(
        Errc::type_mismatch,
        "The graph counts its times in {}, not in {}, and its first ones fixed that. Use its unit, "
        "or load a new graph with {} from the start.",
        time_unit_name(*known), time_unit_name(*asked), scale_flag(*asked));
  }
  return known.value_or(asked.value_or(0));
}

int TimeUnit::for_edges(std::optional<int> asked) const {
  const int unit = for_feature(asked);
  if (edges_are_dates || asked || !latest_number || likely_time_digits(*latest_number) == unit)
    return unit;
  fail(Errc::ambiguous_input,
       "The graph's edges have numbers up to {} as times, which do not look like {} since 1970, "
       "so a date cannot be compared with them. Give a number. If they do count from 1970, say in "
       "what: call declare_time_unit, or load dates with --time-scale.",
       *latest_number, time_unit_name(unit));
}

void TimeUnit::add_number(std::int64_t latest) {
  // A feature's dates alone do not make small numbers, such as years, wrong for the edges.
  const auto unit = digits && likely_time_digits(latest) ? digits : of_edges();
  if (unit && (edges_are_dates || likely_time_digits(latest))) check_time_count(latest, *unit);
  latest_number = std::max(latest_number, std::optional(latest));
}

void TimeUnit::merge(const TimeUnit& other) {
  if (other.digits) digits = for_feature(other.digits);
  edges_are_dates = edges_are_dates || other.edges_are_dates;
  latest_number = std::max(latest_number, other.latest_number);
}

}  // namespace shoal
