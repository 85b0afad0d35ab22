#include "runtime/metrics/histogram.hpp"

#include <algorithm>
#include <numeric>

namespace shoal {
namespace {

std::ptrdiff_t bucket_of(std::uint64_t value) {
  return std::ranges::upper_bound(Histogram::limits, value) - Histogram::limits.begin();
}

}  // namespace

void Histogram::add(std::uint64_t value) {
  min = count() == 0 ? value : std::min(min, value);
  max = std::max(max, value);
  sum += value;
  sum_of_squares += static_cast<double>(value) * static_cast<double>(value);
  ++counts[static_cast<std::size_t>(bucket_of(value))];
}

std::uint64_t Histogram::count() const { return std::reduce(counts.begin(), counts.end()); }

double Histogram::quantile(double share) const {
  double rest = share * static_cast<double>(count());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const auto here = static_cast<double>(counts[i]);
    if (here > 0 && rest <= here) {
      const auto low = static_cast<double>(std::max(min, i == 0 ? 0 : limits[i - 1]));
      const auto high = static_cast<double>(i == limits.size() ? max : std::min(max, limits[i]));
      return low + (high - low) * rest / here;
    }
    rest -= here;
  }
  return static_cast<double>(max);
}

std::uint64_t Histogram::count_below(std::uint64_t limit) const {
  return std::reduce(counts.begin(), counts.begin() + bucket_of(limit));
}

}  // namespace shoal
