#include "runtime/writes/apply_write.hpp"

#include "runtime/graph/merge.hpp"
#include "runtime/writes/new_layer.hpp"

namespace shoal {
namespace {

/// An overlay is merged into the one below once it has this share of that one's size. Merging
/// sooner leaves readers fewer layers, and costs writers more copying.
constexpr std::uint64_t merge_ratio = 8;

/// Whether every list of `newer` starts no earlier than the same node's list in `older` ends.
bool follows_in_time(const Adjacency& older, const Adjacency& newer, const KeyIndexer& indexer) {
  const auto keys = newer.index.sorted_keys(indexer.partitioner());
  const auto old_rows = indexer.rows_of(older.index, keys);
  const auto new_rows = indexer.rows_of(newer.index, keys);
  const auto time_at = [](const Adjacency& lists, std::uint32_t row, std::uint64_t back) {
    return lists.times.view<std::int64_t>()[lists.offsets.view<std::uint64_t>()[row] - back];
  };
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (old_rows[i] != no_row &&
        time_at(older, old_rows[i] + 1, 1) > time_at(newer, new_rows[i], 0)) {
      return false;
    }
  }
  return true;
}

/// Readers need a list's pieces to be in order of time, and all or none of them weighted. Where
/// the newest layer breaks that, the table's layers are merged into the base.
void keep_lists_whole(Partition& partition, std::size_t type, Direction direction,
                      const EdgeType& edges, KeyIndexer& indexer) {
  std::vector<const Adjacency*> parts;
  for (const Layer* layer : partition.layers())
    parts.push_back(&layer->edges[type].lists(direction));
  const auto fits = [&](const Adjacency* older) {
    return older->edges() == 0 ||
           (edges.weighted != older->weights.empty() &&
            (!edges.timed || follows_in_time(*older, *parts.back(), indexer)));
  };
  if (std::all_of(parts.begin(), parts.end() - 1, fits)) return;
  const Adjacency whole = merge_lists(parts, edges, indexer);
  partition.edit_layers([&](Layer& layer) { layer.edges[type].lists(direction) = {}; });
  partition.edges[type].lists(direction) = whole;
}

/// Takes the values that the write unsets in partition `number` out of an older layer.
void unset_values(Layer& layer, const Write& write, const WritePlan& plan, std::uint32_t number,
                  KeyIndexer& indexer) {
  for (std::size_t i = 0; i < write.nodes.size(); ++i) {
    const WritePlan::Target& target = plan.nodes[i];
    for (std::size_t k = 0; k < write.nodes[i].features.size(); ++k) {
      FeatureTable& table = layer.nodes[target.type].features[target.features[k]];
      std::vector<Key> keys;
      for (const RowRun& run : write.nodes[i].features[k]) {
        if (!run.unsets || table.index.count == 0) continue;
        const auto all = run.keys.as<Key>().begin();
        keys.insert(keys.end(), all + run.starts[number], all + run.starts[number + 1]);
      }
      if (keys.empty()) continue;
      const FeatureList& features = plan.schema.node_types[target.type].features;
      table = remove_features(table, features.items[target.features[k]].type, keys, indexer);
    }
  }
}

/// Zero only for an empty overlay. Keys count too, because a dense index has no column.
std::uint64_t size_of(const Layer& overlay) {
  std::uint64_t size = unstored_bytes(overlay);
  const auto count_features = [&](const auto& tables) {
    for (const FeatureTable& table : tables.features) size += table.index.count;
  };
  for (const NodeTables& tables : overlay.nodes) size += tables.index.count;
  std::ranges::for_each(overlay.nodes, count_features);
  std::ranges::for_each(overlay.edges, count_features);
  return size;
}

void merge_newest(Partition& partition, std::size_t frozen, const Schema& schema,
                  KeyIndexer& indexer) {
  auto& overlays = partition.overlays;
  std::size_t first = overlays.size() - 1;
  std::uint64_t bytes = size_of(*overlays.back());
  if (bytes == 0) {
    overlays.pop_back();
    return;
  }
  for (; first > frozen; --first) {
    const std::uint64_t below = size_of(*overlays[first - 1]);
    if (merge_ratio * bytes < below) break;
    bytes += below;
  }
  if (first + 1 == overlays.size()) return;
  const auto layers = partition.layers();
  overlays[first] =
      std::make_shared<Layer>(merge_layers(std::span(layers).subspan(first + 1), schema, indexer));
  overlays.resize(first + 1);
}

}  // namespace

Partition PreparedWrite::apply(Partition partition, std::uint32_t number, std::size_t frozen,
                               Control& control) const {
  const Schema& schema = plan_.schema;
  KeyIndexer indexer(partitioner_);
  if (!partition.fits(schema) || !removal_.empty() || write_.unsets()) {
    partition.edit_layers([&](Layer& layer) {
      layer.fit(schema);
      removal_.apply(layer, number, schema, indexer);
      unset_values(layer, write_, plan_, number, indexer);
    });
  }
  partition.overlays.push_back(
      std::make_shared<Layer>(build_layer(write_, plan_, partition, number, indexer, control)));
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    for (const Direction direction : {Direction::in, Direction::out}) {
      keep_lists_whole(partition, type, direction, schema.edge_types[type], indexer);
    }
  }
  merge_newest(partition, frozen, schema, indexer);
  return partition;
}

bool PreparedWrite::only_appends(const Schema& current) const {
  for (std::size_t type = 0; type < current.edge_types.size(); ++type) {
    const EdgeType& before = current.edge_types[type];
    const EdgeType& after = plan_.schema.edge_types[type];
    if (after.weighted != before.weighted ||
        (before.timed && after.next_edge_id != before.next_edge_id)) {
      return false;
    }
  }
  return removal_.empty() && !write_.unsets();
}

SnapshotPtr apply_write(const Snapshot& current, const Write& write, std::uint64_t versions) {
  Control control;
  const PreparedWrite prepared(current, write, control);
  Snapshot::Partitions partitions;
  for (std::uint32_t number = 0; number < current.partitioner().count(); ++number) {
    partitions.push_back(std::make_shared<Partition>(
        prepared.apply(*current.partitions()[number], number, 0, control)));
  }
  return std::make_shared<Snapshot>(current.version() + versions, prepared.schema(),
                                    std::move(partitions));
}

}  // namespace shoal
