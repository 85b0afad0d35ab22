#include "runtime/writes/list_edits.hpp"

#include <ranges>
#include <utility>

#include "runtime/graph/list_builder.hpp"

namespace shoal {
namespace {

struct Range {
  std::uint64_t from;
  std::uint64_t to;
};

/// The first position of the list for which `is_before` fails. It must hold for a prefix.
std::uint64_t first_after(const ListReader& list, const auto& is_before) {
  return *std::ranges::partition_point(std::views::iota(std::uint64_t{0}, list.degree()),
                                       is_before);
}

/// The same, for a prefix that is likely to be short.
std::uint64_t first_after_few(const ListReader& list, const auto& is_before) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  while (high < list.degree() && is_before(high)) {
    low = high + 1;
    high += low;
  }
  return *std::ranges::partition_point(std::views::iota(low, std::min(high, list.degree())),
                                       is_before);
}

/// Takes ranges out of lists, in order of key, and keeps the totals and the largest weights right.
class HoleMaker {
 public:
  explicit HoleMaker(const ListEditor& editor)
      : editor_(editor), builder_(editor.table, editor.type), totals_(totals_of(editor.table)) {}

  void take(Key key, const ListReader& list, std::span<const Range> ranges) {
    float lost_max = 0;
    for (const auto [from, to] : ranges) {
      builder_.edits().add_hole(from, to);
      totals_.count -= to - from;
      if (!editor_.type.weighted) continue;
      list.for_each_edge(from, to, [&](const ListReader::Columns& columns, std::uint64_t edge) {
        const float weight = columns.weight(edge);
        totals_.weight_sum -= weight;
        totals_.negative_weights -= weight < 0 ? 1 : 0;
        lost_max = std::max(lost_max, weight);
      });
    }
    const float old_max = editor_.type.weighted ? list.max_weight() : 0;
    builder_.end_row(key, lost_max < old_max ? old_max : max_outside(list, ranges, old_max));
  }

  void finish(std::int64_t expired_before = std::numeric_limits<std::int64_t>::min()) && {
    if (builder_.empty()) return;
    if (totals_.count == 0) return editor_.table.clear();
    if (!editor_.type.weighted) totals_.weight_sum = static_cast<double>(totals_.count);
    Layer layer = std::move(builder_).finish(editor_.indexer);
    layer.expired_before = expired_before;
    layer.totals = totals_;
    layer.version = editor_.version;
    editor_.table.push_back(std::make_shared<Layer>(std::move(layer)));
  }

 private:
  /// It stops once it finds `bound`, which it soon does where weights repeat.
  static float max_outside(const ListReader& list, std::span<const Range> ranges, float bound) {
    constexpr std::uint64_t edges_at_once = 256;
    float most = 0;
    const auto scan = [&](std::uint64_t from, std::uint64_t to) {
      for (; from < to && most < bound; from += edges_at_once) {
        list.for_each_edge(from, std::min(from + edges_at_once, to),
                           [&](const ListReader::Columns& columns, std::uint64_t edge) {
                             most = std::max(most, columns.weight(edge));
                           });
      }
    };
    std::uint64_t next = 0;
    for (const auto [from, to] : ranges) scan(std::exchange(next, to), from);
    scan(next, list.degree());
    return most;
  }

  const ListEditor& editor_;
  ListBuilder builder_;
  TableTotals totals_;
};

/// The positions of those of the edges that the list has. They are of one owner, in order of id.
void find_positions(const ListReader& list, std::span<const OwnedEdge> edges,
                    std::vector<Range>& found) {
  // Ids ascend in a list, unless its edges came out of order of time.
  found.clear();
  for (const OwnedEdge& edge : edges.size() * 16 < list.degree() ? edges : edges.first(0)) {
    const std::uint64_t at = first_after(list, [&](auto i) { return list.id_at(i) < edge.id; });
    if (at == list.degree() || list.id_at(at) != edge.id) break;
    found.push_back({at, at + 1});
  }
  if (found.size() == edges.size()) {
    std::ranges::sort(found, {}, &Range::from);
    return;
  }
  found.clear();
  std::uint64_t position = 0;
  list.for_each_edge(0, list.degree(), [&](const ListReader::Columns& columns, std::uint64_t edge) {
    const std::uint64_t id = columns.edge_ids[edge];
    if (id - edges.front().id <= edges.back().id - edges.front().id &&
        std::ranges::binary_search(edges, id, {}, &OwnedEdge::id)) {
      found.push_back({position, position + 1});
    }
    ++position;
  });
}

/// Calls `visit(key, list, count)` for each list whose first `count` edges are earlier than
/// `before`.
void for_each_expired_list(const LayerStack& table, std::int64_t before,
                           const Partitioner& partitioner, const auto& visit) {
  std::vector<Key> keys;
  std::int64_t gone_before = std::numeric_limits<std::int64_t>::min();
  for (const LayerPtr& layer : std::views::reverse(table)) {
    if (std::max(layer->min_time, gone_before) < before && layer->edges() > 0) {
      const auto own = layer->index.sorted_keys(partitioner);
      const auto rows = layer->index.sorted_rows(own, partitioner);
      const auto offsets = layer->offsets.all<std::uint64_t>();
      const auto times = layer->times.all<std::int64_t>();
      const auto known = static_cast<std::ptrdiff_t>(keys.size());
      for (std::size_t i = 0; i < own.size(); ++i) {
        const auto list = times.subspan(offsets[rows[i]], offsets[rows[i] + 1] - offsets[rows[i]]);
        if (list.empty() || list[0] >= before) continue;
        const auto first =
            list[0] >= gone_before ? list.begin() : std::ranges::lower_bound(list, gone_before);
        if (first != list.end() && *first < before) keys.push_back(own[i]);
      }
      std::ranges::inplace_merge(keys, keys.begin() + known);
    }
    gone_before = std::max(gone_before, layer->expired_before);
  }
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  ListReader list(table, partitioner);
  for (const Key key : keys) {
    list.find(key);
    visit(key, list, first_after_few(list, [&](auto i) { return list.time_at(i) < before; }));
  }
}

/// Where those of the `added` edges go that are earlier than the end of their lists.
ListEdits place_late_edges(const LayerStack& table, const Layer& added,
                           const Partitioner& partitioner) {
  std::int64_t latest = std::numeric_limits<std::int64_t>::min();
  for (const LayerPtr& layer : table) latest = std::max(latest, layer->max_time);
  if (added.min_time >= latest) return {};
  const auto keys = added.index.sorted_keys(partitioner);
  const auto rows = added.index.sorted_rows(keys, partitioner);
  const auto offsets = added.offsets.all<std::uint64_t>();
  const auto times = added.times.all<std::int64_t>();
  ListReader list(table, partitioner);
  EditsBuilder edits;
  edits.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto own = times.subspan(offsets[rows[i]], offsets[rows[i] + 1] - offsets[rows[i]]);
    if (own[0] < latest) list.find(keys[i]);
    for (std::size_t edge = 0; edge < own.size() && own[edge] < latest; ++edge) {
      if (list.degree() == 0 || list.time_at(list.degree() - 1) <= own[edge]) break;
      edits.add_insert(edge +
                       first_after(list, [&](auto at) { return list.time_at(at) <= own[edge]; }));
    }
    edits.end_row();
  }
  return std::move(edits).finish(added.index, rows);
}

}  // namespace

void ListEditor::add(Layer added) const {
  if (added.edges() == 0) return;
  TableTotals totals = totals_of(table);
  totals.count += added.totals.count;
  totals.weight_sum += added.totals.weight_sum;
  totals.negative_weights += added.totals.negative_weights;
  if (type.timed) added.edits = place_late_edges(table, added, indexer.partitioner());
  added.totals = totals;
  added.version = version;
  table.push_back(std::make_shared<Layer>(std::move(added)));
}

void ListEditor::remove(std::vector<OwnedEdge> edges) const {
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  ListReader list(table, indexer.partitioner());
  HoleMaker holes(*this);
  std::vector<Range> ranges;
  for (auto first = edges.begin(); first != edges.end();) {
    const Key owner = first->owner;
    const auto end = std::ranges::upper_bound(first, edges.end(), owner, {}, &OwnedEdge::owner);
    list.find(owner);
    find_positions(list, {std::exchange(first, end), end}, ranges);
    holes.take(owner, list, ranges);
  }
  std::move(holes).finish();
}

void ListEditor::expire(std::int64_t before) const {
  HoleMaker holes(*this);
  for_each_expired_list(table, before, indexer.partitioner(),
                        [&](Key key, const ListReader& list, std::uint64_t count) {
                          holes.take(key, list, std::array{Range{0, count}});
                        });
  std::move(holes).finish(before);
}

void for_each_expired(const LayerStack& table, std::int64_t before, const Partitioner& partitioner,
                      const std::function<void(std::uint64_t)>& visit) {
  for_each_expired_list(
      table, before, partitioner, [&](Key /*key*/, const ListReader& list, std::uint64_t count) {
        list.for_each_edge(0, count, [&](const ListReader::Columns& columns, std::uint64_t edge) {
          visit(columns.edge_ids[edge]);
        });
      });
}

}  // namespace shoal
