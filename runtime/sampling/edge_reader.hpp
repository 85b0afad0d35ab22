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

/// The lists of many keys. A list starts as its edges in the base. Each overlay in turn edits that,
/// and appends the rest of its own edges.
struct FoundLists {
  /// One overlay's part of a list.
  struct Tail {
    EdgeRef origin;       ///< Plus a position in the list that it leaves, an edge that it appends.
    std::uint64_t start;  ///< Where those begin in that list.
    std::uint64_t end;
    ListEdit edit;
    std::uint32_t older;  ///< The tail before it, or 0.

    [[nodiscard]] EdgeRef own_edge(std::uint64_t place) const {
      return origin + start - edit.inserts.size() + place;
    }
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
    for (std::uint32_t number = newest.data()[list]; number != 0;) {
      const Tail& tail = tails.data()[number];
      if (position >= tail.start) return tail.origin + position;
      const ListEdit::Source source = tail.edit.source_of(position);
      if (source.is_own) return tail.own_edge(source.position);
      position = source.position;
      number = tail.older;
    }
    return lists.data()[list].first + position;
  }

  /// Asks for what place_picks will read.
  void prefetch_edits(std::size_t list) const {
    for (std::uint32_t tail = newest.data()[list]; tail != 0; tail = tails.data()[tail].older)
      tails.data()[tail].edit.prefetch();
  }

  /// Turns picks of a split list into the edges that they stand for.
  void place_picks(std::size_t list, std::span<EdgeRef> picks) const {
    const EdgeRef first = lists.data()[list].first;
    // A pick that has found its overlay is far from `first`, so older ones leave it alone. There is
    // no branch on where a pick falls.
    for (std::uint32_t number = newest.data()[list]; number != 0;) {
      const Tail tail = tails.data()[number];
      for (EdgeRef& pick : picks) {
        const bool is_appended = pick - first - tail.start < tail.end - tail.start;
        pick += (tail.origin - first) & -static_cast<EdgeRef>(is_appended);
      }
      for (EdgeRef& pick : tail.edit.empty() ? picks.first(0) : picks) {
        const auto [is_own, position] = tail.edit.source_of(pick - first);
        const EdgeRef origin = first + ((tail.own_edge(0) - first) & -static_cast<EdgeRef>(is_own));
        pick += (origin + position - pick) & -static_cast<EdgeRef>(pick - first < tail.start);
      }
      number = tail.older;
    }
  }

  /// How many of a list's first edges are the base's first ones.
  [[nodiscard]] std::uint64_t base_degree(std::size_t list) const {
    std::uint64_t degree = lists.data()[list].degree;
    for (std::uint32_t number = is_split(list) ? newest.data()[list] : 0; number != 0;) {
      const Tail& tail = tails.data()[number];
      degree = std::min(degree, tail.start);
      if (!tail.edit.holes.empty()) degree = std::min<std::uint64_t>(degree, tail.edit.holes[0].at);
      if (!tail.edit.inserts.empty())
        degree = std::min<std::uint64_t>(degree, tail.edit.inserts[0]);
      number = tail.older;
    }
    return degree;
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
        base_size_(base_.empty() ? 0 : found.base_degree(list)),
        weights_(weights),
        sums_(sums),
        found_(&found),
        list_(list) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] float operator[](std::uint64_t i) const {
    if (i < base_size_) [[likely]]
      return base_[position_of(first_) + i];
    const EdgeRef edge = found_->is_split(list_) ? found_->edge_at(list_, i) : first_ + i;
    const ColumnView<float>& weights = weights_[piece_of(edge)];
    return weights.empty() ? 1 : weights[position_of(edge)];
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
  /// See pieces_of.
  EdgeReader(const Snapshot& snapshot, const std::vector<const Layer*>& pieces, bool weighted);

  [[nodiscard]] bool weighted() const { return weighted_; }

  /// An unknown key has an empty list. `with_max_weights` needs weighted().
  void find_lists(std::span<const Key> keys, bool with_max_weights, FoundLists& found,
                  Control& control) const;

  /// Shortens each list to its edges at or before its limit. The type is timed.
  void cut_after(std::span<const std::int64_t> limits, FoundLists& found, Control& control) const;

  /// Among the list's edges from position `from` on.
  [[nodiscard]] bool has_neighbor(const FoundLists& found, std::size_t list, std::uint64_t from,
                                  Key neighbor) const;

  [[nodiscard]] ListWeights weights_of(const FoundLists& found, std::size_t list) const {
    return {weights_.data(), weight_sums_.data(), found, list};
  }

  /// `edges` are of one piece.
  void prefetch_neighbors(std::span<const EdgeRef> edges) const {
    if (edges.empty()) return;
    const IntegerView view = neighbors_[piece_of(edges[0])];
    for (const EdgeRef edge : edges) view.prefetch(position_of(edge));
  }

  /// A whole list, for one who reads them all in turn. `weights` may be null.
  void read_list(const FoundLists& found, std::size_t list, Key* neighbors, float* weights) const;

  void fetch_neighbors(std::span<const EdgeRef> edges, Key* out) const;
  /// The same, for edges that have been prefetched.
  void read_neighbors(std::span<const EdgeRef> edges, Key* out) const;
  void fetch_edge_ids(std::span<const EdgeRef> edges, std::uint64_t* out) const;
  /// An unweighted edge weighs 1.
  void fetch_weights(std::span<const EdgeRef> edges, float* out) const;
  void fetch_times(std::span<const EdgeRef> edges, std::int64_t* out) const;

 private:
  void start_fetching_rows(std::span<const Key> keys, bool with_max_weights,
                           Control& control) const;
  void find_in_base(std::span<const Key> keys, NeighborList* lists, float* max_weights,
                    Control& control) const;
  void find_tails(std::span<const Key> keys, float* max_weights, FoundLists& found,
                  Control& control) const;
  /// Looks at the positions `from` up to `to` of the list as `tail` leaves it, or of the base's.
  [[nodiscard]] bool has_neighbor(const FoundLists& found, EdgeRef base, std::uint32_t tail,
                                  std::uint64_t from, std::uint64_t to, Key neighbor) const;
  void prefetch_row(Location at, bool with_max_weight) const;

  Locator locator_;
  bool weighted_;
  bool has_unweighted_edges_ = false;  // From before their type had weights.
  // One view for each piece.
  std::vector<ColumnView<std::uint64_t>> offsets_;
  std::vector<ListEditsView> edits_;
  std::vector<IntegerView> neighbors_;
  std::vector<PackedView> edge_ids_;
  std::vector<ColumnView<std::int64_t>> times_;
  std::vector<ColumnView<float>> weights_;
  std::vector<ColumnView<float>> max_weights_;
  std::vector<ColumnView<double>> weight_sums_;
};

}  // namespace shoal
