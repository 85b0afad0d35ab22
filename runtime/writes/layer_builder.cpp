#include "runtime/writes/layer_builder.hpp"

#include "runtime/graph/merge.hpp"

namespace shoal {
namespace {

/// A layer in memory is merged into the one below once it has this share of that one's size.
/// Merging sooner leaves readers fewer layers, and costs writers more copying.
constexpr std::uint64_t merge_ratio = 4;

std::size_t first_to_merge(const LayerStack& table, std::uint64_t frozen_version) {
  std::size_t first = table.size() - 1;
  std::uint64_t bytes = table[first]->bytes();
  for (; first > 0 && table[first - 1]->version > frozen_version; --first) {
    const std::uint64_t below = table[first - 1]->bytes();
    if (merge_ratio * bytes < below) break;
    bytes += below;
  }
  return first;
}

}  // namespace

const LayerStack& LayerBuilder::table(const TableId& id) const {
  const auto found = changed_.find(id);
  return found == changed_.end() ? partition_[id] : found->second;
}

LayerStack& LayerBuilder::edit(const TableId& id) {
  return changed_.try_emplace(id, partition_[id]).first->second;
}

void LayerBuilder::push(const TableId& id, Layer layer) {
  if (layer.index.count + layer.dead.count == 0) return;
  layer.version = version_;
  edit(id).push_back(std::make_shared<Layer>(std::move(layer)));
}

std::vector<TableId> LayerBuilder::features_of(TableId::Kind kind, std::size_t type) const {
  const auto& tables = partition_.tables();
  std::vector<TableId> ids;
  for (auto entry =
           std::ranges::lower_bound(tables, TableId{kind, type}, {}, &Partition::Entry::id);
       entry != tables.end() && entry->id.kind == kind && entry->id.type == type; ++entry) {
    ids.push_back(entry->id);
  }
  return ids;
}

void LayerBuilder::clear(bool of_edges, std::size_t type) {
  for (const auto& [id, layers] : partition_.tables()) {
    if (id.is_of_edges() == of_edges && id.type == type) edit(id).clear();
  }
}

void LayerBuilder::set_rows(const TableId& id, const FeatureRecords& records) {
  push(id, build_rows(records, feature_of(id, schema_).stored_type(), indexer_));
}

void LayerBuilder::add_nodes(std::size_t type, std::vector<Key> keys) {
  const TableId id = TableId::nodes(type);
  const RowReader known(table(id), indexer_.partitioner());
  std::erase_if(keys, [&](Key key) { return known.has(key); });
  Layer layer{indexer_.index_of(keys, 0)};
  const TableTotals old = totals_of(table(id));
  layer.totals = {old.count + layer.index.count, std::min(old.min_key, layer.index.min_key),
                  std::max(old.max_key, layer.index.max_key)};
  push(id, std::move(layer));
}

void LayerBuilder::remove_rows(const TableId& id, std::vector<Key> keys) {
  const RowReader before(table(id), indexer_.partitioner());
  std::erase_if(keys, [&](Key key) { return !before.has(key); });
  if (keys.empty()) return;
  const auto layer = std::make_shared<Layer>(Layer{.index = {},
                                                   .dead = indexer_.index_of(keys, 0),
                                                   .totals = totals_of(table(id)),
                                                   .version = version_});
  edit(id).push_back(layer);
  if (id.kind != TableId::Kind::nodes) return;
  TableTotals& totals = layer->totals;
  totals.count -= layer->dead.count;
  if (totals.count == 0) return edit(id).clear();
  const RowReader after(table(id), indexer_.partitioner());
  if (!after.has(totals.min_key)) totals.min_key = after.next_key(totals.min_key, true);
  if (!after.has(totals.max_key)) totals.max_key = after.next_key(totals.max_key, false);
}

Partition LayerBuilder::finish(std::uint64_t frozen_version) && {
  for (auto& [id, layers] : changed_) {
    if (layers == partition_[id]) continue;
    if (!layers.empty())
      merge_layers(layers, first_to_merge(layers, frozen_version), id, schema_, indexer_);
    partition_.set(id, std::move(layers));
  }
  return std::move(partition_);
}

}  // namespace shoal
