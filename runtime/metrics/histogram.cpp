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

std::uint64_t Histogram::count_below(std::uint64_t limit) const {
  return std::reduce(counts.begin(), counts.begin() + bucket_of(limit));
}

}  // namespace shoal
