#include "runtime/graph/merge.hpp"

#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/list_builder.hpp"
#include "runtime/graph/rows.hpp"

namespace shoal {

const Feature& feature_of(const TableId& id, const Schema& schema) {
  static const Feature string_ids{"id", {DType::string}};
  if (id.kind == TableId::Kind::string_ids) return string_ids;
  const FeatureList& features = id.is_of_edges() ? schema.edge_types.at(id.type).features
                                                 : schema.node_types.at(id.type).features;
  return features.items.at(id.feature);
}

bool is_flat(const LayerStack& table) { return table.size() == 1 && table[0]->dead.count == 0; }

LayerPtr unverified(const LayerPtr& layer) {
  if (!layer->is_stored()) return layer;
  const auto copy = std::make_shared<Layer>(*layer);
  for_each_column(*copy, [](Column& column) { column = column.unverified(); });
  return copy;
}

void merge_layers(LayerStack& table, std::size_t first, const TableId& id, const Schema& schema,
                  KeyIndexer& indexer) {
  if (first == 0 ? table.empty() || is_flat(table) : first + 1 >= table.size()) return;
  // What is made from them gets a checksum of its own, which would hide any damage since they were
  // read.
  for (LayerPtr& layer : std::span(table).subspan(first)) layer = unverified(layer);
  const auto layers = std::span(table).subspan(first);
  Layer merged = guard_mapped_reads([&] {
    if (id.has_lists()) return merge_lists(table, first, schema.edge_types[id.type], indexer);
    const bool has_values = id.kind != TableId::Kind::nodes;
    const ValueType type = has_values ? feature_of(id, schema).stored_type() : ValueType{};
    Layer rows = merge_rows(layers, has_values ? &type : nullptr, indexer);
    std::vector<Key> dead;
    for (const LayerPtr& layer : first > 0 ? layers : layers.first(0))
      std::ranges::copy(layer->dead.sorted_keys(indexer.partitioner()), back_inserter(dead));
    rows.dead = indexer.index_of(dead, 0);
    return rows;
  });
  if (first > 0 || !id.has_lists()) merged.totals = table.back()->totals;
  merged.version = std::max<std::uint64_t>(table.back()->version, 1);
  for (const LayerPtr& layer : layers)
    merged.stored_version = std::max(merged.stored_version, layer->stored_version);
  table.resize(first);
  if (merged.index.count + merged.dead.count > 0)
    table.push_back(std::make_shared<Layer>(std::move(merged)));
}

Partition flatten(const Partition& partition, const Schema& schema,
                  const Partitioner& partitioner) {
  KeyIndexer indexer(partitioner);
  Partition flat = partition;
  for (const auto& [id, layers] : partition.tables()) {
    if (is_flat(*layers)) continue;
    LayerStack table = *layers;
    merge_layers(table, 0, id, schema, indexer);
    flat.set(id, std::move(table));
  }
  return flat;
}

}  // namespace shoal
