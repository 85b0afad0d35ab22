#pragma once

#include <functional>

#include "runtime/core/control.hpp"
#include "runtime/sampling/edge_reader.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {

struct PickRule {
  std::int32_t fanout = -1;  ///< -1 takes every edge once, but none of weight 0 if weighted.
  bool weighted = false;
  bool replace = false;
  bool last = false;  ///< Picks among the `fanout` latest edges only. Not with `weighted`.
};

/// What a picked edge counts against a Control's allowance.
inline constexpr std::size_t picked_edge_bytes = 16;

/// Throws Errc::limit_exceeded if a sample's `edges` are more than the `room` that it has left.
void require_edge_room(std::uint64_t edges, std::uint64_t room);

/// A hop works through this many nodes at a time. Each of its passes then keeps one table in the
/// cache and the TLB, instead of all of them fighting for room.
inline constexpr std::size_t sweep_keys = std::size_t{1} << 17;

/// Given a key's place in its hop and its picks, writes the places of those to keep, in order, and
/// returns their number. `kept` has room for all.
using KeepPicks = std::function<std::size_t(std::size_t key, std::span<const Key> neighbors,
                                            std::uint32_t* kept)>;

/// Chooses edges for one sweep of nodes at a time. Holds only scratch memory.
class EdgePicker {
 public:
  struct Request {
    std::span<const Key> keys;
    /// One for each key. Often no list needs any, and then it is not called.
    std::function<std::span<const Draws>()> draws;
    PickRule rule;
    std::size_t edges_max = 0;  ///< If there could be more, pick() throws Errc::limit_exceeded.
    std::span<const std::int64_t> limits = {};  ///< If any, the latest time for each key.
    std::span<const std::int64_t> since = {};   ///< If any, the earliest.
  };

  void pick(const EdgeReader& reader, const Request& request, Control& control);

  /// As pick(), but it leaves out what `keep` does.
  void pick_some(const EdgeReader& reader, const Request& request, const KeepPicks& keep,
                 Control& control);

  /// Each key's edges within its times: the end of its list in found(). It picks nothing.
  [[nodiscard]] std::span<const NeighborList> find(const EdgeReader& reader, const Request& request,
                                                   Control& control);
  [[nodiscard]] const FoundLists& found() const { return found_; }

  /// What pick() would hold against `edges_max`. It picks nothing.
  [[nodiscard]] std::uint64_t count(const EdgeReader& reader, const Request& request,
                                    Control& control);

  /// The picks of all keys in turn, and the nodes at their far ends.
  [[nodiscard]] std::span<const EdgeRef> edges() const { return edges_.span(); }
  [[nodiscard]] std::span<const Key> neighbors() const { return neighbors_.span(); }

  /// Where the picks of each key end in edges().
  [[nodiscard]] std::span<const std::uint32_t> ends() const { return ends_.span(); }

 private:
  /// `prefetches` says that `pick_from` asks for the neighbours that it picks.
  void pick_each(const EdgeReader& reader, Control& control, auto pick_from,
                 bool prefetches = false);
  void keep_only(const KeepPicks& keep);
  /// For lists of one edge or none, as from a row to its parent.
  void take_only_edges(const EdgeReader& reader, std::span<const NeighborList> lists);
  /// The stored sums of weights start where a list does, so this reads each window whole.
  void pick_weighted_windows(const EdgeReader& reader, std::span<const NeighborList> windows,
                             const PickRule& rule, std::span<const Draws> draws, Control& control);
  void pick_few(const EdgeReader& reader, std::span<const NeighborList> lists, std::uint64_t count,
                std::span<const Draws> draws, Control& control);

  FoundLists found_;
  Scratch<NeighborList> windows_;
  Scratch<std::uint32_t> ends_;
  Scratch<EdgeRef> edges_;
  Scratch<Key> neighbors_;
  Scratch<Key> list_;
  Scratch<std::uint32_t> kept_;
};

}  // namespace shoal
