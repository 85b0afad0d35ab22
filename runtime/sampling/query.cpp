#include "runtime/sampling/query.hpp"

#include <cmath>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

std::size_t negatives_for(const LinkOptions& options, std::size_t links) {
  const Negatives negatives = options.negatives;
  const double amount = options.amount;
  constexpr std::size_t negatives_max = std::size_t{1} << 26;
  if (negatives == Negatives::none) return 0;
  if (!(amount > 0) || (negatives == Negatives::triplet && amount != std::ceil(amount))) {
    fail(Errc::invalid_argument,
         "The amount of negatives is more than 0, and whole for triplets, not {}.", amount);
  }
  const double count = std::ceil(static_cast<double>(links) * amount);
  if (!(count <= negatives_max)) {
    fail(Errc::limit_exceeded, "A batch has at most {} negatives. Use fewer, or smaller batches.",
         with_commas(negatives_max));
  }
  return static_cast<std::size_t>(count);
}

}  // namespace shoal
