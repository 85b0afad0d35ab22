#include "runtime/graph/rows.hpp"

#include <ranges>

namespace shoal {
namespace {

/// What an unused row of a dense index costs.
std::size_t row_cost(const ValueType& type) {
  return type.is_string() ? sizeof(std::uint64_t) : type.row_bytes();
}

/// A layer of `keys`. `fill` points each row of its index at the bytes that it is to have.
Layer collect_rows(std::span<const Key> keys, const ValueType& type, KeyIndexer& indexer,
                   const auto& fill) {
  Layer layer{indexer.index_of(keys, row_cost(type))};
  if (keys.empty()) return layer;
  const std::string unused_row(type.row_bytes(), '\0');
  std::vector<std::string_view> rows(layer.index.rows, unused_row);
  fill(layer.index, rows);
  const Array array = Array::collect(type, rows.size(), [&](std::size_t row) { return rows[row]; });
  layer.values = Column(array.bytes);
  layer.offsets = Column(array.offsets);
  return layer;
}

}  // namespace

Layer build_rows(const FeatureRecords& records, const ValueType& type, KeyIndexer& indexer) {
  return collect_rows(records.keys, type, indexer, [&](const KeyIndex& index, auto& rows) {
    const auto places = indexer.rows_of(index, records.keys);
    for (std::size_t i = 0; i < places.size(); ++i) rows[places[i]] = records.values[i];
  });
}

std::vector<Key> live_keys(std::span<const LayerPtr> layers, const Partitioner& partitioner) {
  std::vector<Key> live;
  std::vector<Key> next;
  for (const LayerPtr& layer : layers) {
    if (layer->dead.count > 0) {
      next.clear();
      std::ranges::set_difference(live, layer->dead.sorted_keys(partitioner), back_inserter(next));
      live.swap(next);
    }
    next.resize(live.size() + layer->index.count);
    next.erase(
        std::ranges::set_union(live, layer->index.sorted_keys(partitioner), next.begin()).out,
        next.end());
    live.swap(next);
  }
  return live;
}

Layer merge_rows(std::span<const LayerPtr> layers, const ValueType* type, KeyIndexer& indexer) {
  const Partitioner& partitioner = indexer.partitioner();
  const std::vector<Key> keys = live_keys(layers, partitioner);
  if (type == nullptr) return {indexer.index_of(keys, 0)};
  return collect_rows(keys, *type, indexer, [&](const KeyIndex& index, auto& rows) {
    for (const LayerPtr& layer : layers) {
      const auto own = layer->index.sorted_keys(partitioner);
      const auto from = layer->index.sorted_rows(own, partitioner);
      const auto to = indexer.rows_of(index, own);
      const ArrayView values = layer->rows(*type);
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (to[i] != no_row) rows[to[i]] = values[from[i]];
      }
    }
  });
}

RowReader::RowReader(const LayerStack& table, const Partitioner& partitioner)
    : partitioner_(partitioner) {
  layers_.reserve(table.size());
  for (const LayerPtr& layer : std::views::reverse(table))
    layers_.push_back({layer.get(), {layer->index, partitioner}, {layer->dead, partitioner}});
}

RowReader::Found RowReader::find(Key key) const {
  const std::uint64_t quotient = partitioner_.place(key).quotient;
  for (const auto& [layer, index, dead] : layers_) {
    if (const std::uint32_t row = index.find(key, quotient); row != no_row) return {layer, row};
    if (dead.find(key, quotient) != no_row) break;
  }
  return {};
}

std::optional<std::string_view> RowReader::value(Key key, const ValueType& type) const {
  const auto [layer, row] = find(key);
  if (layer == nullptr) return std::nullopt;
  std::size_t size = type.row_bytes();
  std::size_t first = row * size;
  if (type.is_string()) {
    const std::uint64_t* bounds = layer->offsets.view<std::uint64_t>().range(row, 2);
    first = bounds[0];
    size = bounds[1] - first;
  }
  return std::string_view(layer->values.view<char>().range(first, size), size);
}

Key RowReader::next_key(Key key, bool upward) const {
  for (;;) {
    std::optional<Key> nearest;
    for (const Views& views : layers_) {
      const auto own = views.layer->index.next_key(key, upward, partitioner_);
      if (own && (!nearest || (*own < *nearest) == upward)) nearest = own;
    }
    if (!nearest || has(*nearest)) return nearest.value_or(key);
    key = *nearest;
  }
}

}  // namespace shoal
