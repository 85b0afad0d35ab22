#include "runtime/graph/adjacency.hpp"

#include <algorithm>
#include <numeric>

namespace shoal {
namespace {

using Order = std::vector<std::uint64_t>;

template <class T>
Column reorder(const std::vector<T>& values, const Order& order) {
  if (values.empty()) return {};
  const Buffer sorted = Buffer::of<T>(order.size());
  std::ranges::transform(order, sorted.as<T>().begin(), [&](std::uint64_t i) { return values[i]; });
  return Column(sorted);
}

IntegerColumn reorder_integers(const std::vector<std::uint64_t>& values, const Order& order) {
  return IntegerColumn::build(order.size(), bit_bound(values), [&]<class T>(std::span<T> sorted) {
    std::ranges::transform(order, sorted.begin(),
                           [&](std::uint64_t i) { return static_cast<T>(values[i]); });
  });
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

EdgeRecords unpack(const Adjacency& adjacency, bool weighted, const Partitioner& partitioner) {
  EdgeRecords edges;
  const KeyIndexView index(adjacency.index, partitioner);
  const auto offsets = adjacency.offsets.all<std::uint64_t>();
  for (const Key key : adjacency.index.sorted_keys(partitioner)) {
    edges.owners.resize(offsets[index.find(key, partitioner.place(key).quotient) + 1], key);
  }
  adjacency.neighbors.visit([&](auto all) { edges.neighbors.assign(all.begin(), all.end()); });
  adjacency.edge_ids.visit([&](auto all) { edges.edge_ids.assign(all.begin(), all.end()); });
  const auto times = adjacency.times.all<std::int64_t>();
  edges.times.assign(times.begin(), times.end());
  const auto weights = adjacency.weights.all<float>();
  edges.weights.assign(weights.begin(), weights.end());
  if (weighted) edges.weights.resize(edges.owners.size(), 1);
  return edges;
}

Adjacency build_adjacency(const EdgeRecords& edges, KeyIndexer& indexer) {
  Adjacency adjacency;
  if (edges.owners.empty()) return adjacency;
  adjacency.index = indexer.extend({}, edges.owners, sizeof(std::uint64_t));
  const auto rows = indexer.rows_of(adjacency.index, edges.owners);

  // A counting sort is stable, so each list stays in order of edge id.
  std::vector<std::uint64_t> offsets(std::size_t{adjacency.index.rows} + 1);
  for (const std::uint32_t row : rows) ++offsets[row + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  Order order(rows.size());
  std::vector<std::uint64_t> next = offsets;
  for (std::size_t i = 0; i < rows.size(); ++i) order[next[rows[i]]++] = i;

  if (!edges.times.empty()) {
    for (std::size_t row = 0; row < adjacency.index.rows; ++row) {
      std::sort(order.data() + offsets[row], order.data() + offsets[row + 1],
                [&](std::uint64_t a, std::uint64_t b) {
                  return std::pair(edges.times[a], a) < std::pair(edges.times[b], b);
                });
    }
  }

  adjacency.offsets = Column(std::move(offsets));
  adjacency.neighbors = reorder_integers(edges.neighbors, order);
  adjacency.edge_ids = reorder_integers(edges.edge_ids, order);
  adjacency.times = reorder(edges.times, order);
  adjacency.weights = reorder(edges.weights, order);
  adjacency.weight_sum = static_cast<double>(order.size());
  if (!edges.weights.empty()) summarise_weights(adjacency);
  return adjacency;
}

}  // namespace shoal
