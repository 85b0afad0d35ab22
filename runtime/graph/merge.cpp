#include "runtime/graph/merge.hpp"

#include <numeric>
#include <set>
#include <utility>

#include "runtime/graph/edge_columns.hpp"

namespace shoal {
namespace {

/// The union of some tables' keys, and where each table's rows go in it.
struct Union {
  struct Move {
    std::uint32_t from;
    std::uint32_t to;
  };

  KeyIndex index;
  std::vector<std::vector<Move>> moves;  // For each table.

  Union(const std::vector<const KeyIndex*>& parts, std::size_t row_bytes, KeyIndexer& indexer) {
    const Partitioner partitioner = indexer.partitioner();
    std::vector<std::vector<Key>> keys;
    std::vector<Key> all;
    for (const KeyIndex* part : parts) {
      keys.push_back(part->sorted_keys(partitioner));
      std::vector<Key> both(all.size() + keys.back().size());
      both.erase(std::ranges::set_union(all, keys.back(), both.begin()).out, both.end());
      all = std::move(both);
    }
    index = indexer.extend({}, all, row_bytes);
    const KeyIndexView merged(index, partitioner);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const KeyIndexView own(*parts[i], partitioner);
      auto& rows = moves.emplace_back(keys[i].size());
      for (std::uint32_t rank = 0; rank < rows.size(); ++rank) {
        const Key key = keys[i][rank];
        const std::uint64_t quotient = partitioner.place(key).quotient;
        rows[rank] = {own.hashed() ? rank : own.find(key, quotient), merged.find(key, quotient)};
      }
    }
  }
};

/// Drops the tables that are empty, and returns the indexes of the others.
template <class Table>
std::vector<const KeyIndex*> keep_filled(std::vector<const Table*>& parts) {
  std::erase_if(parts, [](const Table* part) { return part->index.count == 0; });
  std::vector<const KeyIndex*> indexes;
  indexes.reserve(parts.size());
  for (const Table* part : parts) indexes.push_back(&part->index);
  return indexes;
}

FeatureTable merge_features(std::vector<const FeatureTable*> parts, const ValueType& type,
                            KeyIndexer& indexer) {
  const auto indexes = keep_filled(parts);
  if (parts.size() <= 1) return parts.empty() ? FeatureTable{} : *parts[0];
  const Union keys(indexes, row_cost(type), indexer);
  FeatureRows rows(keys.index, type);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const ArrayView values = parts[i]->rows(type);
    for (const auto [from, to] : keys.moves[i]) rows[to] = values[from];
  }
  return rows.finish();
}

/// What `pick` finds in each of `owners`.
auto each_of(const auto& owners, const auto& pick) {
  std::vector<const std::remove_cvref_t<decltype(pick(*owners[0]))>*> parts;
  parts.reserve(owners.size());
  for (const auto* owner : owners) parts.push_back(&pick(*owner));
  return parts;
}

std::vector<FeatureTable> merge_all_features(const auto& owners, const FeatureList& features,
                                             KeyIndexer& indexer) {
  std::vector<FeatureTable> merged;
  merged.reserve(features.items.size());
  for (std::size_t i = 0; i < features.items.size(); ++i) {
    const auto parts =
        each_of(owners, [i](const auto& tables) -> auto& { return tables.features[i]; });
    merged.push_back(merge_features(parts, features.items[i].type, indexer));
  }
  return merged;
}

}  // namespace

Adjacency merge_lists(std::vector<const Adjacency*> parts, const EdgeType& type,
                      KeyIndexer& indexer) {
  const auto indexes = keep_filled(parts);
  if (parts.empty()) return {};
  if (parts.size() == 1 && type.weighted != parts[0]->weights.empty()) return *parts[0];

  const Union keys(indexes, sizeof(std::uint64_t), indexer);
  std::vector<std::uint64_t> offsets(std::size_t{keys.index.rows} + 1);
  EdgeColumns::Layout layout{.weighted = type.weighted, .timed = type.timed};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto own = parts[i]->offsets.all<std::uint64_t>();
    for (const auto [from, to] : keys.moves[i]) offsets[to + 1] += own[from + 1] - own[from];
    layout.wide_neighbors = layout.wide_neighbors || parts[i]->neighbors.wide;
    layout.wide_edge_ids = layout.wide_edge_ids || parts[i]->edge_ids.wide;
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  EdgeColumns columns(offsets.back(), layout);
  std::vector<std::uint64_t> cursors = offsets;
  std::vector<EdgeColumns::Stretch> stretches;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto own = parts[i]->offsets.all<std::uint64_t>();
    stretches.clear();
    stretches.reserve(keys.moves[i].size());
    for (const auto [from, to] : keys.moves[i]) {
      const std::uint64_t degree = own[from + 1] - own[from];
      EdgeColumns::Stretch::append(stretches, {own[from], cursors[to], degree});
      cursors[to] += degree;
    }
    columns.copy_from(*parts[i], stretches);
  }
  return std::move(columns).finish(keys.index, std::move(offsets));
}

Layer merge_layers(std::span<const Layer* const> layers, const Schema& schema,
                   KeyIndexer& indexer) {
  Layer merged;
  for (std::size_t type = 0; type < schema.node_types.size(); ++type) {
    auto parts = each_of(layers, [type](const Layer& layer) -> auto& { return layer.nodes[type]; });
    const auto ids =
        each_of(parts, [](const NodeTables& tables) -> auto& { return tables.string_ids; });
    NodeTables& tables = merged.nodes.emplace_back();

    tables.string_ids = merge_features(ids, {DType::string}, indexer);
    tables.features = merge_all_features(parts, schema.node_types[type].features, indexer);
    tables.index = indexer.unite(keep_filled(parts));
  }
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    const auto parts =
        each_of(layers, [type](const Layer& layer) -> auto& { return layer.edges[type]; });
    EdgeTables& tables = merged.edges.emplace_back();
    for (const Direction direction : {Direction::in, Direction::out}) {
      const auto lists =
          each_of(parts, [=](const EdgeTables& own) -> auto& { return own.lists(direction); });
      tables.lists(direction) = merge_lists(lists, schema.edge_types[type], indexer);
    }
    tables.features = merge_all_features(parts, schema.edge_types[type].features, indexer);
  }
  return merged;
}

Partition flatten(const Partition& partition, const Schema& schema,
                  const Partitioner& partitioner) {
  if (partition.overlays.empty()) return partition;
  KeyIndexer indexer(partitioner);
  Partition flat{merge_layers(partition.layers(), schema, indexer)};
  std::set<const Extent*> seen;
  for_each_column(std::as_const(flat), [&](const Column& column) { seen.insert(column.extent()); });
  for_each_column(partition, [&](const Column& column) {
    if (seen.insert(column.extent()).second) verify_again(column);
  });
  return flat;
}

void verify_again(const Column& column) {
  const Extent& known = *column.extent();
  Extent(known.segment(), known.offset(), known.size()).verify(0, known.size());
}

}  // namespace shoal
