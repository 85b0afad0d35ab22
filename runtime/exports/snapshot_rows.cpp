#include "runtime/exports/snapshot_rows.hpp"

#include <limits>

#include "runtime/graph/merge.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t no_edge = std::numeric_limits<std::uint64_t>::max();

/// Puts each edge from the id `first` on in its place among `rows`. Returns the next id beyond.
std::uint64_t fill_window(const Layer& lists, const Partitioner& partitioner, std::uint64_t first,
                          std::span<EdgeRow> rows) {
  const auto keys = lists.index.sorted_keys(partitioner);
  const auto list_rows = KeyIndexer(partitioner).rows_of(lists.index, keys);
  const auto offsets = lists.offsets.all<std::uint64_t>();
  const auto times = lists.times.all<std::int64_t>();
  const auto weights = lists.weights.all<float>();
  const IntegerView neighbors(lists.neighbors);
  const IntegerView ids(lists.edge_ids);
  std::uint64_t next = no_edge;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    for (std::uint64_t at = offsets[list_rows[i]]; at < offsets[list_rows[i] + 1]; ++at) {
      const std::uint64_t id = ids[at];
      next = std::min(next, id >= first + rows.size() ? id : no_edge);
      if (id - first >= rows.size()) continue;
      rows[id - first] = {id, neighbors[at], keys[i], times.empty() ? 0 : times[at],
                          weights.empty() ? 1 : weights[at]};
    }
  }
  return next;
}

}  // namespace

SnapshotPtr without_overlays(const Snapshot& snapshot, const Observer& observer) {
  Snapshot::Partitions flat;
  for (const auto& partition : snapshot.partitions()) {
    observer.poll();
    flat.push_back(std::make_shared<Partition>(
        flatten(*partition, snapshot.schema(), snapshot.partitioner())));
  }
  return std::make_shared<Snapshot>(snapshot.version(), snapshot.schema(), std::move(flat));
}

void for_each_edge(const Snapshot& snapshot, std::size_t type, const Observer& observer,
                   const std::function<void(const EdgeRow&)>& visit) {
  constexpr std::uint64_t window_edges = std::uint64_t{1} << 22;
  const EdgeType& edges = snapshot.schema().edge_types[type];
  std::vector<EdgeRow> rows;
  for (std::uint64_t first = 0; first < edges.next_edge_id;) {
    observer.progress("Copying " + edges.name.to_string(), first, edges.next_edge_id);
    rows.assign(std::min(window_edges, edges.next_edge_id - first), {no_edge, 0, 0, 0, 0});
    std::uint64_t next = no_edge;
    for (const auto& partition : snapshot.partitions()) {
      observer.poll();
      next = std::min(next, fill_window(partition->base(TableId::lists(type, Direction::in)),
                                        snapshot.partitioner(), first, rows));
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i % block_keys == 0) observer.poll();
      if (rows[i].id != no_edge) visit(rows[i]);
    }
    first = next;
  }
}

}  // namespace shoal
