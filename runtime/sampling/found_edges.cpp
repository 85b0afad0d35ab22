#include "runtime/sampling/found_edges.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace shoal {

void EdgeValues::reset() {
  ids.reset();
  weights.reset();
  times.reset();
}

void EdgeValues::append(const Picks& picks) {
  ids.append(picks.edge_ids);
  weights.append(picks.weights);
  times.append(picks.times);
}

void EdgeValues::append(const Picks& picks, std::size_t edge) {
  if (!picks.edge_ids.empty()) ids.push_back(picks.edge_ids[edge]);
  if (!picks.weights.empty()) weights.push_back(picks.weights[edge]);
  if (!picks.times.empty()) times.push_back(picks.times[edge]);
}

void EdgeValues::append(const Picks& picks, std::span<const std::uint32_t> edges) {
  const auto take = [&](auto values, auto& to) {
    if (values.empty()) return;
    std::ranges::transform(edges, to.extend(edges.size()).begin(),
                           [&](std::uint32_t edge) { return values[edge]; });
  };
  take(picks.edge_ids, ids);
  take(picks.weights, weights);
  take(picks.times, times);
}

void FoundEdges::reset() {
  neighbors.reset();
  targets.reset();
  values.reset();
}

void FoundEdges::add_targets(std::size_t first_place, const Picks& picks) {
  // Writing a fixed run, which the next node overwrites, avoids a mispredicted loop a node.
  constexpr std::size_t run = 16;
  std::uint32_t* out = targets.room_for(picks.neighbors.size() + run);
  auto place = static_cast<std::uint32_t>(first_place);
  std::size_t begin = 0;
  for (const std::size_t end : picks.ends) {
    std::fill_n(out + begin, run, place);
    if (end > begin + run) std::fill(out + begin + run, out + end, place);
    begin = end;
    ++place;
  }
  targets.extend(begin);
}

FoundEdges both_ways(const FoundEdges& forward, const FoundEdges& reverse) {
  // With the number second, an edge that was itself sampled comes before any that was turned.
  std::vector<std::pair<std::uint64_t, std::size_t>> order;
  const auto add = [&](const Scratch<std::uint32_t>& from, const Scratch<std::uint32_t>& to) {
    for (std::size_t i = 0; i < from.size(); ++i)
      order.emplace_back(std::uint64_t{to.data()[i]} << 32 | from.data()[i], order.size());
  };
  add(forward.neighbors, forward.targets);
  add(reverse.targets, reverse.neighbors);
  std::ranges::sort(order);

  FoundEdges both;
  const Picks values = forward.values.with({}, {});
  for (std::size_t i = 0; i < order.size(); ++i) {
    const auto [pair, number] = order[i];
    if (i > 0 && pair == order[i - 1].first) continue;
    both.neighbors.push_back(static_cast<std::uint32_t>(pair));
    both.targets.push_back(static_cast<std::uint32_t>(pair >> 32));
    if (&forward == &reverse) both.values.append(values, number % forward.targets.size());
  }
  return both;
}

}  // namespace shoal
