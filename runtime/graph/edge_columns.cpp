#include "runtime/graph/edge_columns.hpp"

#include <numeric>

namespace shoal {
namespace {

void sort_by_time(const EdgeColumns& columns, std::span<const std::uint64_t> offsets) {
  std::vector<std::pair<std::int64_t, std::uint64_t>> order;
  Scratch<std::byte> scratch;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    const std::size_t first = offsets[row];
    const auto times = columns.times.as<std::int64_t>().subspan(first, offsets[row + 1] - first);
    if (std::ranges::is_sorted(times)) continue;
    order.clear();
    for (std::size_t i = 0; i < times.size(); ++i) order.emplace_back(times[i], first + i);
    std::ranges::sort(order);
    const auto reorder = [&]<class T>(std::span<T> column) {
      if (column.empty()) return;
      auto* sorted = reinterpret_cast<T*>(scratch.reset(order.size() * sizeof(T)).data());
      for (std::size_t i = 0; i < order.size(); ++i) sorted[i] = column[order[i].second];
      std::copy_n(sorted, order.size(), &column[first]);
    };
    columns.neighbors.visit(reorder);
    columns.edge_ids.visit(reorder);
    reorder(columns.weights.as<float>());
    reorder(columns.times.as<std::int64_t>());
  }
}

void summarise_weights(Adjacency& adjacency) {
  const auto offsets = adjacency.offsets.all<std::uint64_t>();
  const auto weights = adjacency.weights.all<float>();
  std::vector<float> max_weights(adjacency.index.rows);
  std::vector<double> sums(weights.size() / weight_block_edges);
  adjacency.weight_sum = 0;
  for (std::size_t row = 0; row < max_weights.size(); ++row) {
    const auto list = weights.subspan(offsets[row], offsets[row + 1] - offsets[row]);
    std::size_t next_sum = offsets[row] / weight_block_edges;
    double sum = 0;
    for (std::size_t i = 0; i < list.size(); ++i) {
      sum += list[i];
      if ((i + 1) % weight_block_edges == 0) sums[next_sum++] = sum;
      max_weights[row] = std::max(max_weights[row], list[i]);
      if (list[i] < 0) adjacency.has_negative_weight = true;
    }
    adjacency.weight_sum += sum;
  }
  adjacency.max_weights = Column(std::move(max_weights));
  adjacency.weight_sums = Column(std::move(sums));
}

}  // namespace

EdgeColumns::EdgeColumns(std::uint64_t edges, const Layout& layout)
    : neighbors{Buffer::allocate(edges * (layout.wide_neighbors ? 8 : 4)), layout.wide_neighbors},
      edge_ids{Buffer::allocate(edges * (layout.wide_edge_ids ? 8 : 4)), layout.wide_edge_ids},
      weights(Buffer::of<float>(layout.weighted ? edges : 0)),
      times(Buffer::of<std::int64_t>(layout.timed ? edges : 0)) {
  std::ranges::fill(weights.as<float>(), 1);
}

void EdgeColumns::copy_from(const Adjacency& source, std::span<const Stretch> stretches) const {
  const auto copy = [&](auto all, auto column) {
    if (all.empty()) return;
    for (const auto [from, to, count] : stretches) {
      // Most stretches of an overlay are one edge, which is not worth a call.
      if (count == 1) {
        column[to] = all[from];
      } else {
        std::copy_n(all.data() + from, count, column.data() + to);
      }
    }
  };
  neighbors.visit(
      [&](auto column) { source.neighbors.visit([&](auto all) { copy(all, column); }); });
  edge_ids.visit([&](auto column) { source.edge_ids.visit([&](auto all) { copy(all, column); }); });
  copy(source.weights.all<float>(), weights.as<float>());
  copy(source.times.all<std::int64_t>(), times.as<std::int64_t>());
}

Adjacency EdgeColumns::finish(const KeyIndex& index, std::vector<std::uint64_t> offsets) && {
  if (times.size() > 0) sort_by_time(*this, offsets);
  Adjacency adjacency;
  adjacency.index = index;
  adjacency.weight_sum = static_cast<double>(offsets.back());
  adjacency.offsets = Column(std::move(offsets));
  adjacency.neighbors = {Column(neighbors.buffer), neighbors.wide};
  adjacency.edge_ids = {Column(edge_ids.buffer), edge_ids.wide};
  adjacency.times = Column(times);
  adjacency.weights = Column(weights);
  if (weights.size() > 0) summarise_weights(adjacency);
  return adjacency;
}

}  // namespace shoal
