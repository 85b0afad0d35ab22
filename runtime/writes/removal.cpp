#include "runtime/writes/removal.hpp"

#include "runtime/graph/edge_columns.hpp"

namespace shoal {
namespace {

Adjacency without_edges(const Adjacency& base, const absl::flat_hash_set<std::uint64_t>& ids,
                        const Partitioner& partitioner) {
  const KeyIndexView base_index(base.index, partitioner);
  const auto base_offsets = base.offsets.all<std::uint64_t>();
  const IntegerView edge_ids(base.edge_ids);
  std::vector<Key> keys;
  std::vector<std::uint64_t> ends;
  std::vector<EdgeColumns::Stretch> stretches;
  std::uint64_t kept = 0;
  for (const Key key : base.index.sorted_keys(partitioner)) {
    const std::uint32_t row = base_index.find(key, partitioner.place(key).quotient);
    const std::uint64_t before = kept;
    for (std::uint64_t edge = base_offsets[row]; edge < base_offsets[row + 1]; ++edge) {
      if (!ids.contains(edge_ids[edge])) EdgeColumns::Stretch::append(stretches, {edge, kept++, 1});
    }
    if (kept == before) continue;
    keys.push_back(key);
    ends.push_back(kept);
  }
  if (kept == base.edges()) return base;
  if (kept == 0) return {};

  EdgeColumns columns(
      kept, {base.neighbors.wide, base.edge_ids.wide, !base.weights.empty(), !base.times.empty()});
  columns.copy_from(base, stretches);
  const KeyIndex index = KeyIndex::build(keys, sizeof(std::uint64_t), partitioner);
  const KeyIndexView view(index, partitioner);
  std::vector<std::uint64_t> offsets{0};
  for (std::size_t i = 0; i < keys.size(); ++i) {
    offsets.resize(view.find(keys[i], partitioner.place(keys[i]).quotient) + 1, offsets.back());
    offsets.push_back(ends[i]);
  }
  return std::move(columns).finish(index, std::move(offsets));
}

void remove_values(std::vector<FeatureTable>& tables, const FeatureList& features,
                   std::span<const Key> keys, KeyIndexer& indexer) {
  for (std::size_t i = 0; i < tables.size(); ++i) {
    tables[i] = remove_features(tables[i], features.items[i].type, keys, indexer);
  }
}

}  // namespace

void Removal::add_edge(const Partitioner& partitioner, std::size_t type, const EdgeEnds& edge) {
  Edges& edges = edges_.at(type);
  if (!edges.ids.insert(edge.id).second) return;
  edges.ids_by_partition.resize(partitioner.count());
  edges.in_partitions.resize(partitioner.count());
  edges.out_partitions.resize(partitioner.count());
  edges.ids_by_partition[partitioner.place(edge.id).partition].push_back(edge.id);
  edges.in_partitions[partitioner.place(edge.destination).partition] = true;
  edges.out_partitions[partitioner.place(edge.source).partition] = true;
}

void Removal::find_edges(const Snapshot& snapshot, std::size_t type, Direction direction, Key owner,
                         const auto& is_removed) {
  const Partitioner& partitioner = snapshot.partitioner();
  const auto [quotient, partition] = partitioner.place(owner);
  for (const Layer* layer : snapshot.partitions()[partition]->layers()) {
    const Adjacency& lists = layer->edges[type].lists(direction);
    const std::uint32_t row = KeyIndexView(lists.index, partitioner).find(owner, quotient);
    if (row == no_row) continue;
    const IntegerView neighbors(lists.neighbors);
    const IntegerView ids(lists.edge_ids);
    const std::uint64_t* bounds = lists.offsets.view<std::uint64_t>().range(row, 2);
    for (std::uint64_t edge = bounds[0]; edge < bounds[1]; ++edge) {
      const Key far = neighbors[edge];
      if (!is_removed(far)) continue;
      add_edge(partitioner, type,
               direction == Direction::in ? EdgeEnds{ids[edge], far, owner}
                                          : EdgeEnds{ids[edge], owner, far});
    }
  }
}

void Removal::find_nodes(const Snapshot& snapshot, std::size_t type, const NodeChanges& changes,
                         Control& control) {
  if (!changes.cleared && changes.removed.empty()) return;
  nodes_[type] = {changes.cleared, std::vector<std::vector<Key>>(snapshot.partitioner().count())};
  for (const Key key : changes.removed) {
    nodes_[type].by_partition[snapshot.partitioner().place(key).partition].push_back(key);
  }
  for (std::size_t edge_type = 0; edge_type < edges_.size(); ++edge_type) {
    const EdgeType& ends = snapshot.schema().edge_types[edge_type];
    for (const Direction direction : {Direction::in, Direction::out}) {
      if ((direction == Direction::in ? ends.destination : ends.source) != type) continue;
      if (changes.cleared) edges_[edge_type].all = true;
      for (const Key key : changes.removed) {
        control.checkpoint();
        find_edges(snapshot, edge_type, direction, key, [](Key /*neighbor*/) { return true; });
      }
    }
  }
}

void Removal::find_pairs(const Snapshot& snapshot, std::size_t type, const EdgeChanges& changes,
                         Control& control) {
  if (changes.cleared) edges_[type].all = true;
  auto pairs = changes.removed;
  std::ranges::sort(pairs);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const Key source = pairs[i].first;
    if (i > 0 && source == pairs[i - 1].first) continue;
    control.checkpoint();
    find_edges(snapshot, type, Direction::out, source, [&](Key destination) {
      return std::ranges::binary_search(pairs, std::pair(source, destination));
    });
  }
}

Removal::Removal(const Snapshot& snapshot, const Write& write, const WritePlan& plan,
                 Control& control)
    : nodes_(snapshot.schema().node_types.size()), edges_(snapshot.schema().edge_types.size()) {
  for (std::size_t i = 0; i < write.nodes.size(); ++i) {
    const std::size_t type = plan.nodes[i].type;
    if (type < nodes_.size()) find_nodes(snapshot, type, write.nodes[i], control);
  }
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    const std::size_t type = plan.edges[i].type;
    if (type < edges_.size()) find_pairs(snapshot, type, write.edges[i], control);
  }
  for (std::size_t type = 0; type < write.removed_edges.size(); ++type) {
    for (const EdgeEnds& edge : write.removed_edges[type])
      add_edge(snapshot.partitioner(), type, edge);
  }
}

bool Removal::empty() const {
  return std::ranges::all_of(nodes_,
                             [](const Nodes& nodes) { return nodes.by_partition.empty(); }) &&
         std::ranges::all_of(edges_,
                             [](const Edges& edges) { return !edges.all && edges.ids.empty(); });
}

void Removal::apply(Layer& layer, std::uint32_t number, const Schema& schema,
                    KeyIndexer& indexer) const {
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    NodeTables& tables = layer.nodes[type];
    if (nodes_[type].all) {
      tables = {{}, {}, std::vector<FeatureTable>(tables.features.size())};
    } else if (!nodes_[type].by_partition.empty()) {
      const std::vector<Key>& keys = nodes_[type].by_partition[number];
      tables.index = indexer.shrink(tables.index, keys, 0);
      tables.string_ids = remove_features(tables.string_ids, {DType::string}, keys, indexer);
      remove_values(tables.features, schema.node_types[type].features, keys, indexer);
    }
  }
  for (std::size_t type = 0; type < edges_.size(); ++type) {
    const Edges& edges = edges_[type];
    EdgeTables& tables = layer.edges[type];
    if (edges.all) {
      tables = {{}, {}, std::vector<FeatureTable>(tables.features.size())};
    } else if (!edges.ids.empty()) {
      const Partitioner& partitioner = indexer.partitioner();
      if (edges.in_partitions[number]) tables.in = without_edges(tables.in, edges.ids, partitioner);
      if (edges.out_partitions[number])
        tables.out = without_edges(tables.out, edges.ids, partitioner);
      remove_values(tables.features, schema.edge_types[type].features,
                    edges.ids_by_partition[number], indexer);
    }
  }
}

}  // namespace shoal
