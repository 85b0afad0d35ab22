#include "runtime/sampling/edge_reader.hpp"

namespace shoal {
namespace {

template <class View, class T>
void fetch(const std::vector<View>& columns, std::span<const EdgeRef> edges, T* out) {
  constexpr std::size_t distance = 2 * prefetch_distance;  // Neighbouring picks share lines.
  const View* views = columns.data();
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const EdgeRef ahead = edges[std::min(i + distance, edges.size() - 1)];
    views[partition_of(ahead)].prefetch(position_of(ahead));
    out[i] = views[partition_of(edges[i])][position_of(edges[i])];
  }
}

}  // namespace

EdgeReader::EdgeReader(const Snapshot& snapshot, std::size_t edge_type, Direction direction)
    : locator_(snapshot,
               [&](const Partition& partition) -> auto& {
                 return partition.edges[edge_type].lists(direction).index;
               }),
      weighted_(snapshot.schema().edge_types[edge_type].weighted) {
  for (const auto& partition : snapshot.partitions()) {
    const Adjacency& lists = partition->edges[edge_type].lists(direction);
    offsets_.push_back(lists.offsets.view<std::uint64_t>());
    neighbors_.emplace_back(lists.neighbors);
    edge_ids_.emplace_back(lists.edge_ids);
    if (!weighted_) continue;
    weights_.push_back(lists.weights.view<float>());
    max_weights_.push_back(lists.max_weights.view<float>());
    weight_sums_.push_back(lists.weight_sums.view<double>());
  }
}

void EdgeReader::find_lists(std::span<const Key> keys, NeighborList* lists, float* max_weights,
                            Control& control) const {
  std::vector<Location> locations(keys.size());
  locator_.locate(keys, locations.data());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i % block_keys == 0) control.checkpoint();
    const Location ahead = locations[std::min(i + prefetch_distance, keys.size() - 1)];
    if (ahead.row != no_row) {
      offsets_[ahead.partition].prefetch(ahead.row);
      offsets_[ahead.partition].prefetch(ahead.row + 1);
      if (max_weights != nullptr) max_weights_[ahead.partition].prefetch(ahead.row);
    }
    const auto [partition, row] = locations[i];
    if (row == no_row) {
      lists[i] = {0, 0};
      if (max_weights != nullptr) max_weights[i] = 0;
      continue;
    }
    const std::uint64_t* bounds = offsets_[partition].range(row, 2);
    lists[i] = {make_edge_ref(partition, bounds[0]), bounds[1] - bounds[0]};
    if (max_weights != nullptr) max_weights[i] = max_weights_[partition][row];
  }
}

void EdgeReader::fetch_neighbors(std::span<const EdgeRef> edges, Key* out) const {
  fetch(neighbors_, edges, out);
}

void EdgeReader::fetch_edge_ids(std::span<const EdgeRef> edges, std::uint64_t* out) const {
  fetch(edge_ids_, edges, out);
}

void EdgeReader::fetch_weights(std::span<const EdgeRef> edges, float* out) const {
  if (weighted_) {
    fetch(weights_, edges, out);
  } else {
    std::fill_n(out, edges.size(), 1.0F);
  }
}

}  // namespace shoal
