#include "runtime/sampling/edge_picker.hpp"

#include <numeric>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/sampling/query.hpp"
#include "runtime/sampling/uniform.hpp"
#include "runtime/sampling/weighted.hpp"

namespace shoal {
namespace {

/// A fanout of -1 becomes the largest count.
std::uint64_t count_of(const PickRule& rule) {
  return static_cast<std::uint64_t>(std::int64_t{rule.fanout});
}

std::uint64_t picks_max(const PickRule& rule, std::uint64_t degree) {
  const std::uint64_t count = count_of(rule);
  return rule.replace && rule.fanout >= 0 && degree > 0 ? count : std::min(count, degree);
}

}  // namespace

void require_edge_room(std::uint64_t edges, std::uint64_t room) {
  if (edges > room) {
    fail(Errc::limit_exceeded, "One sample holds at most {} edges. Use fewer seeds or less fanout.",
         with_commas(batch_edges_max));
  }
}

[[gnu::flatten]] void EdgePicker::pick_each(const EdgeReader& reader, Control& control,
                                            auto pick_from, bool prefetches) {
  // The picks of this many lists are still in the cache when their neighbours are fetched.
  const bool reads_at_once =
      prefetches && found_.newest.size() == 0 && !SegmentFile::exceed_memory();
  const std::size_t lists_per_fetch = reads_at_once ? 128 : 1024;
  EdgeRef* const first = edges_.data();
  EdgeRef* next = first;
  const auto ends = ends_.reset(found_.lists.size());
  for (std::size_t i = 0; i < ends.size();) {
    if (i % 1024 == 0) control.checkpoint();
    const std::size_t fetched = neighbors_.size();
    for (const std::size_t stop = std::min(i + lists_per_fetch, ends.size()); i < stop; ++i) {
      EdgeRef* const picks = std::exchange(next, pick_from(i, next));
      if (found_.is_split(i)) {
        found_.prefetch_edits(std::min(i + 4, ends.size() - 1));
        found_.place_picks(i, {picks, next});
      }
      ends[i] = static_cast<std::uint32_t>(next - first);
    }
    const std::span<const EdgeRef> picked(first + fetched, next);
    Key* const neighbors = neighbors_.extend(picked.size()).data();
    if (reads_at_once) {
      reader.read_neighbors(picked, neighbors);
    } else {
      reader.fetch_neighbors(picked, neighbors);
    }
  }
  edges_.reset(neighbors_.size());
}

// The misses of one list's neighbours overlap the draws of the next lists.
void EdgePicker::pick_few(const EdgeReader& reader, std::span<const NeighborList> lists,
                          std::uint64_t count, std::span<const Draws> draws, Control& control) {
  const std::size_t in_lanes = lists.size() / LanePicks::lanes * LanePicks::lanes;
  const bool is_flat = found_.newest.size() == 0;
  const PickLanes pick_lanes = uniform_lane_picker();
  LanePicks picks;
  const auto pick_from = [=, &picks, &reader](std::size_t i, EdgeRef* out) {
    if (i >= in_lanes) return pick_uniform(lists[i], count, draws[i], out);
    const std::size_t lane = i % LanePicks::lanes;
    if (lane == 0) pick_lanes(&lists[i], count, &draws[i], picks);
    // Always as many, because a loop over the list's own number would be mispredicted.
    for (std::uint64_t draw = 0; draw < count; ++draw) out[draw] = picks.edges[draw][lane];
    if (is_flat) reader.prefetch_neighbors({out, count});
    return out + std::min(count, lists[i].degree);
  };
  pick_each(reader, control, pick_from, true);
}

void EdgePicker::take_only_edges(const EdgeReader& reader, std::span<const NeighborList> lists) {
  EdgeRef* const edges = edges_.data();
  std::uint32_t* end = ends_.reset(found_.lists.size()).data();
  std::uint32_t count = 0;
  for (const NeighborList& list : lists) {
    edges[count] = list.first;
    *end++ = count += static_cast<std::uint32_t>(list.degree);
  }
  reader.fetch_neighbors(edges_.reset(count), neighbors_.extend(count).data());
}

void EdgePicker::pick_weighted_windows(const EdgeReader& reader,
                                       std::span<const NeighborList> windows, const PickRule& rule,
                                       std::span<const Draws> draws, Control& control) {
  const std::uint64_t count = count_of(rule);
  std::vector<float> weights;
  std::vector<std::size_t> edges;
  pick_each(reader, control, [&](std::size_t i, EdgeRef* out) {
    if (windows[i].degree > block_keys) control.checkpoint();
    const ListWeights all = reader.weights_of(found_, i);
    weights.clear();
    edges.clear();
    for (std::uint64_t at = all.size() - windows[i].degree; at < all.size(); ++at) {
      if (all[at] > 0) edges.push_back(weights.size());
      weights.push_back(all[at]);
    }
    if (rule.replace && rule.fanout >= 0) {
      choose_replacing(edges, count, weights, draws[i]);
    } else if (edges.size() > count) {
      choose_weighted(edges, count, weights, draws[i]);
    }
    for (const std::size_t edge : edges) *out++ = windows[i].first + edge;
    return out;
  });
}

std::span<const NeighborList> EdgePicker::find(const EdgeReader& reader, const Request& request,
                                               Control& control) {
  reader.find_lists(request.keys, request.rule.weighted && reader.weighted(), found_, control);
  if (!request.limits.empty()) reader.cut_after(request.limits, found_, control);
  if (request.since.empty()) return found_.lists.span();
  const auto windows = windows_.reset(request.keys.size());
  std::ranges::copy(found_.lists.span(), windows.begin());
  constexpr std::int64_t earliest = std::numeric_limits<std::int64_t>::min();
  std::vector<std::int64_t> before(request.since.size());
  for (std::size_t i = 0; i < before.size(); ++i)
    before[i] = std::max(request.since[i], earliest + 1) - 1;
  reader.cut_after(before, found_, control);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const std::uint64_t skipped = std::exchange(found_.lists.data()[i].degree, windows[i].degree);
    if (request.since[i] != earliest)
      windows[i] = {windows[i].first + skipped, windows[i].degree - skipped};
  }
  return windows;
}

void EdgePicker::keep_only(const KeepPicks& keep) {
  std::uint32_t size = 0;
  std::uint32_t begin = 0;
  for (std::size_t i = 0; i < ends_.size(); ++i) {
    const auto picks = neighbors_.span().subspan(begin, ends_.data()[i] - begin);
    const auto kept = kept_.reset(picks.size());
    for (const std::uint32_t place : kept.first(keep(i, picks, kept.data()))) {
      edges_.data()[size] = edges_.data()[begin + place];
      neighbors_.data()[size++] = neighbors_.data()[begin + place];
    }
    begin = std::exchange(ends_.data()[i], size);
  }
  edges_.reset(size);
  neighbors_.reset(size);
}

void EdgePicker::pick_some(const EdgeReader& reader, const Request& request, const KeepPicks& keep,
                           Control& control) {
  if (request.rule.fanout >= 0 || request.rule.weighted || !request.since.empty() ||
      SegmentFile::exceed_memory()) {
    pick(reader, request, control);
    return keep_only(keep);
  }
  // Whole lists are read in turn, so that an edge which is dropped is never written down.
  const auto lists = find(reader, request, control);
  const auto ends = ends_.reset(lists.size());
  edges_.reset();
  neighbors_.reset();
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const auto [first, degree] = lists[i];
    if (i % 256 == 0 || degree > block_keys) control.checkpoint();
    require_edge_room(degree, batch_edges_max);
    const auto list = list_.reset(degree);
    reader.read_list(found_, i, list.data(), nullptr);
    const std::uint32_t* const kept = kept_.reset(degree).data();
    const std::size_t count = keep(i, list, kept_.data());
    require_edge_room(edges_.size() + count, request.edges_max);
    control.spend(count * picked_edge_bytes);
    const auto edges = edges_.extend(count);
    const auto neighbors = neighbors_.extend(count);
    for (std::size_t k = 0; k < count; ++k) {
      edges[k] = first + kept[k];
      neighbors[k] = list[kept[k]];
    }
    if (found_.is_split(i)) found_.place_picks(i, edges);
    ends[i] = static_cast<std::uint32_t>(edges_.size());
  }
}

std::uint64_t EdgePicker::count(const EdgeReader& reader, const Request& request,
                                Control& control) {
  std::uint64_t edges = 0;
  for (const NeighborList& list : find(reader, request, control))
    edges += picks_max(request.rule, list.degree);
  return edges;
}

void EdgePicker::pick(const EdgeReader& reader, const Request& request, Control& control) {
  const bool weighted = request.rule.weighted && reader.weighted();
  const bool replace = request.rule.replace && request.rule.fanout >= 0;
  const std::uint64_t count = count_of(request.rule);
  const auto lists = find(reader, request, control);
  const float* const max_weights = found_.max_weights.data();

  std::uint64_t bound = 0;
  std::uint64_t degree_max = 0;
  for (const NeighborList& list : lists) {
    bound += picks_max(request.rule, list.degree);
    degree_max = std::max(degree_max, list.degree);
  }
  require_edge_room(bound, request.edges_max);
  control.spend(bound * picked_edge_bytes);
  edges_.reset(bound + LanePicks::count_max);
  neighbors_.reset();
  neighbors_.room_for(bound);

  if (degree_max <= std::min<std::uint64_t>(count, 1) && !weighted && !replace &&
      found_.newest.size() == 0)
    return take_only_edges(reader, lists);
  const bool takes_no_draw = !weighted && !replace && (request.rule.last || degree_max <= count);
  const auto draws = takes_no_draw ? std::span<const Draws>() : request.draws();
  if (takes_no_draw) {
    pick_each(reader, control, [=](std::size_t i, EdgeRef* out) {
      const std::uint64_t size = std::min(count, lists[i].degree);
      std::iota(out, out + size, lists[i].first + lists[i].degree - size);
      return out + size;
    });
  } else if (weighted && !request.since.empty()) {
    pick_weighted_windows(reader, lists, request.rule, draws, control);
  } else if (weighted) {
    constexpr std::size_t lists_ahead = 6;
    constexpr std::uint64_t long_list_edges = 8192;  // Skewed weights make a draw scan its list.
    pick_each(
        reader, control,
        [=, this, &reader, &control](std::size_t i, EdgeRef* out) {
          if (lists[i].degree > long_list_edges) control.checkpoint();
          if (const std::size_t ahead = i + lists_ahead; ahead < lists.size()) {
            prefetch_weights(reader.weights_of(found_, ahead), count, draws[ahead]);
          }
          const WeightedList list{lists[i].first, reader.weights_of(found_, i), max_weights[i]};
          EdgeRef* const end = pick_weighted(list, count, replace, draws[i], out);
          reader.prefetch_neighbors({out, end});
          return end;
        },
        count <= LanePicks::count_max);
  } else if (request.rule.last) {
    pick_each(reader, control, [=](std::size_t i, EdgeRef* out) {
      const std::uint64_t size = std::min(count, lists[i].degree);
      const NeighborList latest{lists[i].first + lists[i].degree - size, size};
      return pick_uniform_replacing(latest, count, draws[i], out);
    });
  } else if (replace) {
    pick_each(reader, control, [=](std::size_t i, EdgeRef* out) {
      return pick_uniform_replacing(lists[i], count, draws[i], out);
    });
  } else if (count <= LanePicks::count_max && !IntegerColumn::needs_width(degree_max) &&
             uniform_lane_picker() != nullptr) {
    pick_few(reader, lists, count, draws, control);
  } else {
    pick_each(reader, control, [=](std::size_t i, EdgeRef* out) {
      return pick_uniform(lists[i], count, draws[i], out);
    });
  }
}

}  // namespace shoal
