#pragma once

#include "runtime/sampling/edge_reader.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {

struct WeightedList {
  EdgeRef first;
  ListWeights weights;  ///< None is negative.
  float max_weight;     ///< At least the largest of them.
};

/// Makes `count` successive draws, each taking an edge with probability weight / sum of the
/// weights still on offer, and returns the end of what it wrote. An edge of weight 0 is never
/// taken, so there may be fewer.
///
/// Three exact methods follow one another, each for a bounded number of tries:
/// 1. Propose a uniform edge and accept it with probability weight / max_weight. One cache miss
///    a try, and enough for most lists.
/// 2. Invert the running sums, and reject repeats: log(degree) a try, however uneven the weights.
/// 3. Give every edge left an exponential key and take the least (Efraimidis and Spirakis, 2006):
///    linear, for when the edges already taken hold nearly all the weight.
/// What a rejection method accepts is independent of how many tries it took, so giving up on one
/// biases nothing.
EdgeRef* pick_weighted(const WeightedList& list, std::uint64_t count, bool replace, Draws draws,
                       EdgeRef* out);

/// Asks for the weights that pick_weighted will most likely read.
inline void prefetch_weights(const ListWeights& weights, std::uint64_t count, Draws draws) {
  constexpr std::uint64_t weights_per_line = cache_line_bytes / sizeof(float);
  const std::uint64_t likely_tries = 2 * std::min<std::uint64_t>(count, 16) + 2;
  if (weights.size() > likely_tries * weights_per_line) {
    for (std::uint64_t i = 0; i < likely_tries; ++i)
      weights.prefetch(draws.below(weights.size(), i));
  } else if (weights.size() > 0) {
    for (std::uint64_t i = 0; i < weights.size(); i += weights_per_line) weights.prefetch(i);
    weights.prefetch(weights.size() - 1);
  }
}

// For weights that have been read already. Both replace `edges`, which are places among the
// weights, with `count` draws. With no weights, the first is uniform. The second needs more edges
// than that.

void choose_replacing(std::vector<std::size_t>& edges, std::size_t count,
                      std::span<const float> weights, Draws draws);
void choose_weighted(std::vector<std::size_t>& edges, std::size_t count,
                     std::span<const float> weights, Draws draws);

}  // namespace shoal
