#include "runtime/graph/time_unit.hpp"

#include <algorithm>
#include <array>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

std::string scale_flag(int digits) { return "--time-scale 1" + std::string(digits, '0'); }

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

int TimeUnit::for_feature(std::optional<int> asked) const {
  if (digits && asked && digits != asked) {
    fail(Errc::type_mismatch,
         "The graph counts its dates in {}, not in {}, and its first date fixed that. Use its "
         "unit, or load a new graph with {} from the start.",
         time_unit_name(*digits), time_unit_name(*asked), scale_flag(*asked));
  }
  if (digits) return *digits;
  return asked.value_or(likely_time_digits(latest_number.value_or(0)).value_or(0));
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
  const auto likely = likely_time_digits(latest);
  if (digits && likely && likely != digits) {
    fail(Errc::type_mismatch,
         "The time {} looks like {} since 1970, but the graph counts its dates in {}. Give dates, "
         "or convert the numbers{}.",
         latest, time_unit_name(*likely), time_unit_name(*digits),
         *likely < *digits ? ", as a load does with " + scale_flag(*digits - *likely)
                           : ", or load the graph's dates with " + scale_flag(*likely));
  }
  latest_number = std::max(latest_number, std::optional(latest));
}

void TimeUnit::merge(const TimeUnit& other) {
  if (other.digits) digits = for_feature(other.digits);
  edges_are_dates = edges_are_dates || other.edges_are_dates;
  latest_number = std::max(latest_number, other.latest_number);
}

}  // namespace shoal
