#include "runtime/sampling/edge_reader.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace shoal {
namespace {

template <class View, class T>
void fetch(const std::vector<View>& columns, std::span<const EdgeRef> edges, T* out) {
  constexpr std::size_t distance = 2 * prefetch_distance;  // Neighbouring picks share lines.
  const View* views = columns.data();
  if (SegmentFile::exceed_memory()) {  // A disk needs far more reads in flight than memory does.
    for (const EdgeRef edge : edges) views[piece_of(edge)].start_fetching(position_of(edge));
  }
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const EdgeRef ahead = edges[std::min(i + distance, edges.size() - 1)];
    views[piece_of(ahead)].prefetch(position_of(ahead));
    out[i] = views[piece_of(edges[i])][position_of(edges[i])];
  }
}

}  // namespace

EdgeReader::EdgeReader(const Snapshot& snapshot, const std::vector<const Layer*>& pieces,
                       bool weighted)
    : locator_(snapshot, pieces), weighted_(weighted) {
  const auto reserve = [&](auto&... views) { (views.reserve(pieces.size()), ...); };
  reserve(offsets_, edits_, neighbors_, edge_ids_, times_);
  for (const Layer* lists : pieces) {
    edits_.emplace_back(lists->edits);
    offsets_.push_back(lists->offsets.view<std::uint64_t>());
    neighbors_.emplace_back(lists->neighbors);
    edge_ids_.emplace_back(lists->edge_ids);
    times_.push_back(lists->times.view<std::int64_t>());
    if (!weighted_) continue;
    has_unweighted_edges_ = has_unweighted_edges_ || (lists->edges() > 0 && lists->weights.empty());
    weights_.push_back(lists->weights.view<float>());
    max_weights_.push_back(lists->max_weights.view<float>());
    weight_sums_.push_back(lists->weight_sums.view<double>());
  }
}

void EdgeReader::prefetch_row(Location at, bool with_max_weight) const {
  if (!offsets_[at.piece].empty()) {
    offsets_[at.piece].prefetch(at.row);
    offsets_[at.piece].prefetch(at.row + 1);
  }
  if (with_max_weight) max_weights_[at.piece].prefetch(at.row);
}

void EdgeReader::start_fetching_rows(std::span<const Key> keys, bool with_max_weights,
                                     Control& control) const {
  std::array<Location, block_keys> locations;
  for (std::size_t first = 0; first < keys.size(); first += block_keys) {
    control.checkpoint();
    const auto block = block_at(keys, first);
    locator_.locate_in_base(block, locations.data());
    for (const auto [piece, row] : std::span(locations).first(block.size())) {
      offsets_[piece].start_fetching(row);
      if (with_max_weights) max_weights_[piece].start_fetching(row);
    }
  }
}

void EdgeReader::find_lists(std::span<const Key> keys, bool with_max_weights, FoundLists& found,
                            Control& control) const {
  float* const max_weights =
      with_max_weights ? found.max_weights.reset(keys.size()).data() : nullptr;
  const bool may_wait = SegmentFile::exceed_memory();
  if (may_wait) start_fetching_rows(keys, with_max_weights, control);
  find_in_base(keys, found.lists.reset(keys.size()).data(), max_weights, control);
  for (std::size_t i = 0; may_wait && with_max_weights && i < keys.size(); ++i) {
    if (i % block_keys == 0) control.checkpoint();
    const auto [first, degree] = found.lists.data()[i];
    if (degree > 0) weights_[piece_of(first)].start_fetching(position_of(first));
  }
  found.newest.reset();
  if (locator_.layers() > 1) find_tails(keys, max_weights, found, control);
}

[[gnu::flatten]] void EdgeReader::find_in_base(std::span<const Key> keys, NeighborList* lists,
                                               float* max_weights, Control& control) const {
  constexpr std::size_t keys_at_once = 256;
  std::array<Location, keys_at_once> locations;
  for (std::size_t first = 0; first < keys.size(); first += keys_at_once) {
    if (first % block_keys == 0) control.checkpoint();
    const auto block = block_at(keys, first, keys_at_once);
    locator_.locate_lists(block, locations.data(),
                          [&](Location at) { prefetch_row(at, max_weights != nullptr); });
    for (std::size_t i = first; i < first + block.size(); ++i) {
      const auto [piece, row] = locations[i - first];
      if (row == no_row) {
        lists[i] = {0, 0};
        if (max_weights != nullptr) max_weights[i] = 0;
        continue;
      }
      if (offsets_[piece].empty()) {  // See DenseCopy.
        lists[i] = {make_edge_ref(piece, row), 1};
      } else {
        const std::uint64_t* bounds = offsets_[piece].range(row, 2);
        lists[i] = {make_edge_ref(piece, bounds[0]), bounds[1] - bounds[0]};
      }
      if (max_weights != nullptr)
        max_weights[i] = max_weight_of(max_weights_[piece], row, lists[i].degree);
    }
  }
}

[[gnu::flatten]] void EdgeReader::find_tails(std::span<const Key> keys, float* max_weights,
                                             FoundLists& found, Control& control) const {
  constexpr std::size_t keys_at_once = 256;
  const auto newest = found.newest.reset(keys.size());
  std::ranges::fill(newest, 0);
  found.tails.reset(1);
  for (std::uint32_t layer = 1; layer < locator_.layers(); ++layer) {
    for (std::size_t first = 0; first < keys.size(); first += keys_at_once) {
      control.checkpoint();
      const auto add_tail = [&](std::size_t offset, Location at) {
        const std::size_t i = first + offset;
        NeighborList& list = found.lists.data()[i];
        const std::uint64_t* bounds = offsets_[at.piece].range(at.row, 2);
        const std::uint32_t older =
            std::exchange(newest[i], static_cast<std::uint32_t>(found.tails.size()));
        const ListEdit edit = edits_[at.piece][at.row];
        const std::uint64_t start = edit.degree_from(list.degree);
        const std::uint64_t appended = bounds[0] + edit.inserts.size();
        list.degree = start + bounds[1] - appended;
        found.tails.push_back(
            {make_edge_ref(at.piece, appended) - start, start, list.degree, edit, older});
        if (max_weights == nullptr) return;
        const float own = max_weight_of(max_weights_[at.piece], at.row, list.degree);
        max_weights[i] = edit.holes.empty() ? std::max(max_weights[i], own) : own;
      };
      locator_.for_each_in(
          layer, block_at(keys, first, keys_at_once),
          [&](Location at) {
            prefetch_row(at, max_weights != nullptr);
            edits_[at.piece].prefetch(at.row);
          },
          [&](Location at) { edits_[at.piece].prefetch_last_hole(at.row); }, add_tail);
    }
  }
}

[[gnu::flatten]] void EdgeReader::cut_after(std::span<const std::int64_t> limits, FoundLists& found,
                                            Control& control) const {
  // Many binary searches advance in step, so that their cache misses overlap.
  constexpr std::size_t searches_at_once = 128;
  struct Search {
    std::size_t list;
    std::uint64_t low;    // Every edge before this one is in time.
    std::uint64_t count;  // The edges from there on that may be.
    const ColumnView<std::int64_t>* times;
    std::uint64_t middle;  // The position in `times` to look at next.
  };
  const auto lists = found.lists.span();
  const auto aim = [&](Search& search) {
    const std::uint64_t position = search.low + search.count / 2;
    const EdgeRef edge = found.is_split(search.list) ? found.edge_at(search.list, position)
                                                     : lists[search.list].first + position;
    search.times = &times_[piece_of(edge)];
    search.middle = position_of(edge);
    search.times->prefetch(search.middle);
  };
  for (std::size_t i = 0; SegmentFile::exceed_memory() && i < lists.size(); ++i) {
    if (i % block_keys == 0) control.checkpoint();
    const auto [first, degree] = lists[i];
    if (degree > 0) times_[piece_of(first)].start_fetching(position_of(first) + degree / 2);
  }
  std::array<Search, searches_at_once> searches;
  std::size_t open = 0;
  for (std::size_t next = 0; next < lists.size() || open > 0;) {
    for (; open < searches.size() && next < lists.size(); ++next) {
      if (next % block_keys == 0) control.checkpoint();
      searches[open] = {next, 0, lists[next].degree, nullptr, 0};
      aim(searches[open]);
      open += lists[next].degree > 0 ? 1 : 0;
    }
    for (Search search : std::span(searches).first(std::exchange(open, 0))) {
      const std::uint64_t half = search.count / 2;
      const auto in_time =
          static_cast<std::uint64_t>((*search.times)[search.middle] <= limits[search.list]);
      search.low += in_time * (half + 1);
      search.count = (search.count - in_time) / 2;
      lists[search.list].degree = search.low;
      aim(search);
      searches[open] = search;
      open += search.count > 0 ? 1 : 0;
    }
  }
}

bool EdgeReader::has_neighbor(const FoundLists& found, EdgeRef base, std::uint32_t tail,
                              std::uint64_t from, std::uint64_t to, Key neighbor) const {
  const auto holds = [&](EdgeRef first, std::uint64_t count) {
    return count > 0 && neighbors_[piece_of(first)].contains(position_of(first), count, neighbor);
  };
  if (tail == 0) return holds(base + from, to - from);
  const FoundLists::Tail& own = found.tails.data()[tail];
  const std::uint64_t middle = std::clamp(own.start, from, to);
  bool has = holds(own.origin + middle, to - middle);
  own.edit.for_each_run(from, middle, [&](ListEdit::Source source, std::uint64_t count) {
    has = has || (source.is_own ? holds(own.own_edge(source.position), count)
                                : has_neighbor(found, base, own.older, source.position,
                                               source.position + count, neighbor));
  });
  return has;
}

bool EdgeReader::has_neighbor(const FoundLists& found, std::size_t list, std::uint64_t from,
                              Key neighbor) const {
  const auto [first, degree] = found.lists.data()[list];
  return has_neighbor(found, first, found.is_split(list) ? found.newest.data()[list] : 0, from,
                      degree, neighbor);
}

void EdgeReader::fetch_neighbors(std::span<const EdgeRef> edges, Key* out) const {
  fetch(neighbors_, edges, out);
}

void EdgeReader::read_neighbors(std::span<const EdgeRef> edges, Key* out) const {
  const IntegerView* const views = neighbors_.data();
  for (const EdgeRef edge : edges) *out++ = views[piece_of(edge)][position_of(edge)];
}

void EdgeReader::read_list(const FoundLists& found, std::size_t list, Key* neighbors,
                           float* weights) const {
  constexpr std::size_t lists_ahead = 12;
  const auto lists = found.lists.span();
  const auto [soon, soon_degree] = lists[std::min(list + lists_ahead, lists.size() - 1)];
  for (const std::uint64_t edge : {soon, soon + soon_degree}) {
    neighbors_[piece_of(soon)].prefetch(position_of(edge));
    if (weights != nullptr && weighted_) weights_[piece_of(soon)].prefetch(position_of(edge));
  }
  // The processor's own prefetcher starts too late for all but the longest lists.
  constexpr std::uint64_t edges_per_line = cache_line_bytes / sizeof(std::uint32_t);
  constexpr std::uint64_t edges_ahead = 32 * edges_per_line;
  const auto [next, next_degree] = lists[std::min(list + 2, lists.size() - 1)];
  for (std::uint64_t i = edges_per_line; i < std::min(next_degree, edges_ahead);
       i += edges_per_line)
    neighbors_[piece_of(next)].prefetch(position_of(next) + i);
  const auto [first, degree] = lists[list];
  if (found.is_split(list)) {
    for (std::uint64_t i = 0; i < degree; ++i) {
      const EdgeRef edge = found.edge_at(list, i);
      neighbors[i] = neighbors_[piece_of(edge)][position_of(edge)];
    }
  } else if (degree > 0) {
    neighbors_[piece_of(first)].copy(position_of(first), degree, neighbors);
  }
  if (weights == nullptr) return;
  if (!weighted_) return void(std::fill_n(weights, degree, 1.0F));
  const ListWeights own = weights_of(found, list);
  for (std::uint64_t i = 0; i < degree; ++i) weights[i] = own[i];
}

void EdgeReader::fetch_edge_ids(std::span<const EdgeRef> edges, std::uint64_t* out) const {
  fetch(edge_ids_, edges, out);
}

void EdgeReader::fetch_times(std::span<const EdgeRef> edges, std::int64_t* out) const {
  fetch(times_, edges, out);
}

void EdgeReader::fetch_weights(std::span<const EdgeRef> edges, float* out) const {
  if (weighted_ && !has_unweighted_edges_) return fetch(weights_, edges, out);
  std::fill_n(out, edges.size(), 1.0F);
  for (std::size_t i = 0; weighted_ && i < edges.size(); ++i) {
    const ColumnView<float>& weights = weights_[piece_of(edges[i])];
    if (!weights.empty()) out[i] = weights[position_of(edges[i])];
  }
}

}  // namespace shoal
