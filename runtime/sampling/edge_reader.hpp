#pragma once

#include <span>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/sampling/locator.hpp"

namespace shoal {

/// An edge's partition and its position there. Adding n gives the nth edge after it in its list.
using EdgeRef = std::uint64_t;

inline constexpr int edge_position_bits = 48;

constexpr EdgeRef make_edge_ref(std::uint64_t partition, std::uint64_t position) {
  return partition << edge_position_bits | position;
}
constexpr std::size_t partition_of(EdgeRef edge) { return edge >> edge_position_bits; }
constexpr std::uint64_t position_of(EdgeRef edge) {
  return edge & ((std::uint64_t{1} << edge_position_bits) - 1);
}

struct NeighborList {
  EdgeRef first;
  std::uint64_t degree;
};

/// The weights of one neighbour list.
class ListWeights {
 public:
  ListWeights(const ColumnView<float>& weights, const ColumnView<double>& sums,
              const NeighborList& list)
      : weights_(weights), sums_(sums), first_(position_of(list.first)), size_(list.degree) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] float operator[](std::uint64_t i) const { return weights_[first_ + i]; }
  void prefetch(std::uint64_t i) const { weights_.prefetch(first_ + i); }

  /// The sum of the first `blocks` blocks of weight_block_edges weights, added in order.
  [[nodiscard]] double sum_of_blocks(std::uint64_t blocks) const {
    return blocks == 0 ? 0 : sums_[first_ / weight_block_edges + blocks - 1];
  }

 private:
  ColumnView<float> weights_;
  ColumnView<double> sums_;
  std::uint64_t first_;
  std::uint64_t size_;
};

/// Reads one edge type in one direction, across all partitions, in flat passes that prefetch.
/// Valid while its snapshot is.
class EdgeReader {
 public:
  EdgeReader(const Snapshot& snapshot, std::size_t edge_type, Direction direction);

  [[nodiscard]] bool weighted() const { return weighted_; }

  /// The list of each key; an unknown key has an empty one.
  /// `max_weights` may be null, and must be unless weighted().
  void find_lists(std::span<const Key> keys, NeighborList* lists, float* max_weights,
                  Control& control) const;

  [[nodiscard]] ListWeights weights_of(const NeighborList& list) const {
    const std::size_t partition = partition_of(list.first);
    return {weights_[partition], weight_sums_[partition], list};
  }

  /// `edges` are of one list.
  void prefetch_neighbors(std::span<const EdgeRef> edges) const {
    if (edges.empty()) return;
    const IntegerView view = neighbors_[partition_of(edges[0])];
    for (const EdgeRef edge : edges) view.prefetch(position_of(edge));
  }

  void fetch_neighbors(std::span<const EdgeRef> edges, Key* out) const;
  void fetch_edge_ids(std::span<const EdgeRef> edges, std::uint64_t* out) const;
  /// An unweighted edge weighs 1.
  void fetch_weights(std::span<const EdgeRef> edges, float* out) const;

 private:
  Locator locator_;
  bool weighted_;
  // One view for each partition.
  std::vector<ColumnView<std::uint64_t>> offsets_;
  std::vector<IntegerView> neighbors_;
  std::vector<IntegerView> edge_ids_;
  std::vector<ColumnView<float>> weights_;
  std::vector<ColumnView<float>> max_weights_;
  std::vector<ColumnView<double>> weight_sums_;
};

}  // namespace shoal
