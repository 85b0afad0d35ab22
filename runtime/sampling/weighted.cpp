#include "runtime/sampling/weighted.hpp"

#include <cmath>
#include <vector>

#include "runtime/sampling/picked.hpp"

namespace shoal {
namespace {

/// The edges still to pick go from `next` up to `end`.
struct Output {
  EdgeRef* next;
  EdgeRef* end;

  [[nodiscard]] std::uint64_t wanted() const { return static_cast<std::uint64_t>(end - next); }
};

EdgeRef* by_rejection(const WeightedList& list, Draws draws, auto& picked, Output out) {
  const ListWeights weights = list.weights;
  const double max_weight = list.max_weight;
  const std::uint64_t tries = 8 * out.wanted() + 8;
  for (std::uint64_t i = 0; i < tries && out.next != out.end; ++i) {
    // The product's high half is the position, and its low half an independent fraction.
    const __uint128_t product = static_cast<__uint128_t>(draws.bits(i)) * weights.size();
    const auto position = static_cast<std::uint64_t>(product >> 64);
    const double height = Draws::to_unit(static_cast<std::uint64_t>(product)) * max_weight;
    const bool heavy_enough = height < weights[position];
    const bool is_new = !picked.contains(position);
    const auto accepted = static_cast<unsigned>(heavy_enough) & static_cast<unsigned>(is_new);
    picked.add_if(accepted != 0, position);
    *out.next = list.first + position;
    out.next += accepted;
  }
  return out.next;
}

double total_weight(const ListWeights& weights) {
  const std::uint64_t blocks = weights.summed_blocks();
  double sum = weights.sum_of_blocks(blocks);
  for (std::uint64_t i = blocks * weight_block_edges; i < weights.size(); ++i) sum += weights[i];
  return sum;
}

/// The first position where the running sum exceeds `target`, which is below the total.
std::uint64_t invert(const ListWeights& weights, double target) {
  std::uint64_t block = 0;
  for (std::uint64_t last = weights.summed_blocks(); block < last;) {
    const std::uint64_t middle = (block + last + 1) / 2;
    if (weights.sum_of_blocks(middle) <= target) {
      block = middle;
    } else {
      last = middle - 1;
    }
  }
  double sum = weights.sum_of_blocks(block);
  for (std::uint64_t position = block * weight_block_edges;; ++position) {
    sum += weights[position];
    if (sum > target) return position;
  }
}

[[gnu::noinline]] EdgeRef* by_inversion(const WeightedList& list, Draws draws, auto& picked,
                                        Output out) {
  const double total = total_weight(list.weights);
  if (total == 0) return out.next;
  const double below_total = std::nextafter(total, 0.0);
  const std::uint64_t tries = 4 * out.wanted() + 8;
  for (std::uint64_t i = 0; i < tries && out.next != out.end; ++i) {
    const std::uint64_t position =
        invert(list.weights, std::min(draws.unit(i) * total, below_total));
    if (picked.contains(position)) continue;
    picked.add_if(true, position);
    *out.next++ = list.first + position;
  }
  return out.next;
}

[[gnu::noinline]] EdgeRef* by_exponential_keys(const WeightedList& list, Draws draws, auto& picked,
                                               Output out) {
  std::vector<std::pair<double, std::uint64_t>> least;  // A heap, with the largest key on top.
  for (std::uint64_t position = 0; position < list.weights.size(); ++position) {
    const double weight = list.weights[position];
    if (weight == 0) continue;
    const double unit = draws.unit(position);
    // -log(u) >= 1 - u, so most edges are ruled out with no logarithm.
    if (least.size() == out.wanted() && 1 - unit > least.front().first * weight) continue;
    if (picked.contains(position)) continue;
    least.emplace_back(-std::log(unit) / weight, position);
    std::ranges::push_heap(least);
    if (least.size() > out.wanted()) {
      std::ranges::pop_heap(least);
      least.pop_back();
    }
  }
  std::ranges::sort_heap(least);
  for (const auto& [key, position] : least) *out.next++ = list.first + position;
  return out.next;
}

}  // namespace

[[gnu::flatten]] EdgeRef* pick_weighted(const WeightedList& list, std::uint64_t count, bool replace,
                                        Draws draws, EdgeRef* out) {
  if (list.max_weight == 0 || list.weights.size() == 0) return out;
  if (!replace && count >= list.weights.size()) {
    for (std::uint64_t i = 0; i < list.weights.size(); ++i) {
      if (list.weights[i] > 0) *out++ = list.first + i;
    }
    return out;
  }
  EdgeRef* const end = out + count;
  const auto pick = [&](auto& picked) {
    out = by_rejection(list, draws, picked, {out, end});
    if (out != end) out = by_inversion(list, draws.with(1), picked, {out, end});
    if (out != end) out = by_exponential_keys(list, draws.with(2), picked, {out, end});
    return out;
  };
  if (!replace) return with_picked_set(list.weights.size(), count, pick);
  PickedNone picked;
  return pick(picked);
}

void choose_replacing(std::vector<std::size_t>& edges, std::size_t count,
                      std::span<const float> weights, Draws draws) {
  if (edges.empty()) return;
  std::vector<double> sums;
  sums.reserve(edges.size());
  double total = 0;
  for (const std::size_t edge : edges) sums.push_back(total += weights.empty() ? 1 : weights[edge]);
  std::vector<std::size_t> chosen(count);
  for (std::size_t i = 0; i < count; ++i)
    chosen[i] = edges[std::ranges::lower_bound(sums, draws.unit(i) * total) - sums.begin()];
  edges = std::move(chosen);
}

/// Successive draws are the least exponential keys (Efraimidis and Spirakis, 2006).
void choose_weighted(std::vector<std::size_t>& edges, std::size_t count,
                     std::span<const float> weights, Draws draws) {
  std::vector<std::pair<double, std::size_t>> keyed;
  keyed.reserve(edges.size());
  for (const std::size_t edge : edges)
    keyed.emplace_back(draws.exponential(weights[edge], keyed.size()), edge);
  std::ranges::partial_sort(keyed, keyed.begin() + static_cast<std::ptrdiff_t>(count));
  edges.resize(count);
  for (std::size_t i = 0; i < count; ++i) edges[i] = keyed[i].second;
}

}  // namespace shoal
