#pragma once

#include <span>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/sampling/locator.hpp"

namespace shoal {

/// An edge's piece of the table and its position there. Adding n gives the nth edge after it.
using EdgeRef = std::uint64_t;

inline constexpr int edge_position_bits = 44;

constexpr EdgeRef make_edge_ref(std::uint64_t piece, std::uint64_t position) {
  return piece << edge_position_bits | position;
}
constexpr std::size_t piece_of(EdgeRef edge) { return edge >> edge_position_bits; }
constexpr std::uint64_t position_of(EdgeRef edge) {
  return edge & ((std::uint64_t{1} << edge_position_bits) - 1);
}

/// A node's logical list. Picks are `first` plus a position in it, as if it lay in one piece.
struct NeighborList {
  EdgeRef first;
  std::uint64_t degree;
};

/// The lists of many keys. A list is its edges in the base, then those in each overlay in turn.
struct FoundLists {
  /// One overlay's part of a list.
  struct Tail {
    EdgeRef origin;       ///< Plus a position in the whole list, this is the edge.
    std::uint64_t start;  ///< Where it begins in the whole list.
    std::uint32_t older;  ///< The tail before it, or 0.
  };

  Scratch<NeighborList> lists;
  Scratch<float> max_weights;     ///< If asked for.
  Scratch<std::uint32_t> newest;  ///< Each list's last tail, or 0. Empty if no list has one.
  Scratch<Tail> tails;            ///< Entry 0 is not used.

  [[nodiscard]] bool is_split(std::size_t list) const {
    return newest.size() > 0 && newest.data()[list] != 0;
  }

  /// The edge at `position` of a split list.
  [[nodiscard]] EdgeRef edge_at(std::size_t list, std::uint64_t position) const {
    for (std::uint32_t tail = newest.data()[list]; tail != 0; tail = tails.data()[tail].older) {
      if (position >= tails.data()[tail].start) return tails.data()[tail].origin + position;
    }
    return lists.data()[list].first + position;
  }

  /// Turns picks of a split list into the edges that they stand for.
  void place_picks(std::size_t list, std::span<EdgeRef> picks) const {
    const EdgeRef first = lists.data()[list].first;
    const Tail& last = tails.data()[newest.data()[list]];
    if (last.older != 0) {
      for (EdgeRef& pick : picks) pick = edge_at(list, pick - first);
      return;
    }
    // The usual case, with no branch on where a pick falls.
    const EdgeRef boundary = first + last.start;
    const EdgeRef shift = last.origin - first;
    for (EdgeRef& pick : picks)
      pick += shift & (EdgeRef{0} - static_cast<EdgeRef>(pick >= boundary));
  }

  /// How many of a list's edges are in the base.
  [[nodiscard]] std::uint64_t base_degree(std::size_t list) const {
    if (!is_split(list)) return lists.data()[list].degree;
    const Tail* tail = &tails.data()[newest.data()[list]];
    while (tail->older != 0) tail = &tails.data()[tail->older];
    return tail->start;
  }
};

/// The weights of one logical list.
class ListWeights {
 public:
  /// `weights` and `sums` have a view for each piece.
  ListWeights(const ColumnView<float>* weights, const ColumnView<double>* sums,
              const FoundLists& found, std::size_t list)
      : base_(weights[piece_of(found.lists.data()[list].first)]),
        first_(found.lists.data()[list].first),
        size_(found.lists.data()[list].degree),
        base_size_(std::min(found.base_degree(list), size_)),
        weights_(weights),
        sums_(sums),
        found_(&found),
        list_(list) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] float operator[](std::uint64_t i) const {
    if (i < base_size_) [[likely]]
      return base_[position_of(first_) + i];
    const EdgeRef edge = found_->edge_at(list_, i);
    return weights_[piece_of(edge)][position_of(edge)];
  }

  void prefetch(std::uint64_t i) const { base_.prefetch(position_of(first_) + i); }

  /// How many leading blocks of weight_block_edges weights have stored sums.
  [[nodiscard]] std::uint64_t summed_blocks() const { return base_size_ / weight_block_edges; }

  /// The sum of the first `blocks` of them. It was added up in order, so adding on from it gives
  /// the same bits however the list is split.
  [[nodiscard]] double sum_of_blocks(std::uint64_t blocks) const {
    if (blocks == 0) return 0;
    return sums_[piece_of(first_)][position_of(first_) / weight_block_edges + blocks - 1];
  }

 private:
  ColumnView<float> base_;
  EdgeRef first_;
  std::uint64_t size_;
  std::uint64_t base_size_;
  const ColumnView<float>* weights_;
  const ColumnView<double>* sums_;
  const FoundLists* found_;
  std::size_t list_;
};

/// Reads one edge type in one direction, across all partitions and layers, in flat passes that
/// prefetch. Valid while its snapshot is.
class EdgeReader {
 public:
  EdgeReader(const Snapshot& snapshot, std::size_t edge_type, Direction direction);

  [[nodiscard]] bool weighted() const { return weighted_; }

  /// An unknown key has an empty list. `with_max_weights` needs weighted().
  void find_lists(std::span<const Key> keys, bool with_max_weights, FoundLists& found,
                  Control& control) const;

  /// Shortens each list to its edges at or before its limit. The type is timed.
  void cut_after(std::span<const std::int64_t> limits, FoundLists& found, Control& control) const;

  [[nodiscard]] bool has_neighbor(const FoundLists& found, std::size_t list, Key neighbor) const;

  [[nodiscard]] ListWeights weights_of(const FoundLists& found, std::size_t list) const {
    return {weights_.data(), weight_sums_.data(), found, list};
  }

  /// `edges` are of one piece.
  void prefetch_neighbors(std::span<const EdgeRef> edges) const {
    if (edges.empty()) return;
    const IntegerView view = neighbors_[piece_of(edges[0])];
    for (const EdgeRef edge : edges) view.prefetch(position_of(edge));
  }

  void fetch_neighbors(std::span<const EdgeRef> edges, Key* out) const;
  void fetch_edge_ids(std::span<const EdgeRef> edges, std::uint64_t* out) const;
  /// An unweighted edge weighs 1.
  void fetch_weights(std::span<const EdgeRef> edges, float* out) const;
  void fetch_times(std::span<const EdgeRef> edges, std::int64_t* out) const;

 private:
  EdgeReader(const Snapshot& snapshot, const std::vector<const Adjacency*>& pieces, bool weighted);

  void find_in_base(std::span<const Key> keys, NeighborList* lists, float* max_weights,
                    Control& control) const;
  void find_tails(std::span<const Key> keys, float* max_weights, FoundLists& found,
                  Control& control) const;
  void prefetch_row(Location at, bool with_max_weight) const;

  Locator locator_;
  bool weighted_;
  // One view for each piece.
  std::vector<ColumnView<std::uint64_t>> offsets_;
  std::vector<IntegerView> neighbors_;
  std::vector<IntegerView> edge_ids_;
  std::vector<ColumnView<std::int64_t>> times_;
  std::vector<ColumnView<float>> weights_;
  std::vector<ColumnView<float>> max_weights_;
  std::vector<ColumnView<double>> weight_sums_;
};

}  // namespace shoal
