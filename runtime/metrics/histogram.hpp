#pragma once

#include <array>
#include <cstdint>

namespace shoal {

/// Counts of times in microseconds. A bucket includes its lower limit and excludes its upper one.
struct Histogram {
  /// Upper limits: powers of two up to 2^19, then one second doubled ten times.
  static constexpr auto limits = [] {
    std::array<std::uint64_t, 30> all{};
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i] = i < 19 ? std::uint64_t{2} << i : std::uint64_t{1'000'000} << (i - 19);
    }
    return all;
  }();

  std::array<std::uint64_t, limits.size() + 1> counts{};  ///< The last has no upper limit.
  std::uint64_t sum = 0;
  double sum_of_squares = 0;
  std::uint64_t min = 0;
  std::uint64_t max = 0;

  void add(std::uint64_t value);
  [[nodiscard]] std::uint64_t count() const;

  /// How many values were below `limit`, which is one of `limits`.
  [[nodiscard]] std::uint64_t count_below(std::uint64_t limit) const;

  /// The value that this share of all were at most. It is placed evenly within its bucket, so it
  /// may be off by up to a factor of two.
  [[nodiscard]] double quantile(double share) const;

  bool operator==(const Histogram&) const = default;
};

}  // namespace shoal
