#include "runtime/graph/feature_table.hpp"

namespace shoal {
namespace {

std::size_t row_cost(const ValueType& type) {
  return type.is_string() ? sizeof(std::uint64_t) : type.row_bytes();
}

/// A table over `index`, with each key's last value in `updates`, or else its value in `base`.
FeatureTable rebuild(const KeyIndex& index, const FeatureTable& base, const ValueType& type,
                     const FeatureRecords& updates, const KeyIndexer& indexer) {
  const std::string unused_row(type.row_bytes(), '\0');
  std::vector<std::string_view> values(index.rows, unused_row);
  const auto old_keys = base.index.sorted_keys(indexer.partitioner());
  const auto old_rows = indexer.rows_of(base.index, old_keys);
  const auto new_rows = indexer.rows_of(index, old_keys);
  const ArrayView old_values = base.rows(type);
  for (std::size_t i = 0; i < old_keys.size(); ++i) {
    if (new_rows[i] != no_row) values[new_rows[i]] = old_values[old_rows[i]];
  }
  const auto updated_rows = indexer.rows_of(index, updates.keys);
  for (std::size_t i = 0; i < updated_rows.size(); ++i) values[updated_rows[i]] = updates.values[i];

  const Array array =
      Array::collect(type, index.rows, [&](std::size_t row) { return values[row]; });
  return {index, Column(array.bytes), Column(array.offsets)};
}

}  // namespace

FeatureTable update_features(const FeatureTable& base, const ValueType& type,
                             const FeatureRecords& updates, KeyIndexer& indexer) {
  if (updates.keys.empty()) return base;
  return rebuild(indexer.extend(base.index, updates.keys, row_cost(type)), base, type, updates,
                 indexer);
}

FeatureTable remove_features(const FeatureTable& base, const ValueType& type,
                             std::span<const Key> keys, KeyIndexer& indexer) {
  const KeyIndex index = indexer.shrink(base.index, keys, row_cost(type));
  if (index.count == base.index.count) return base;
  return index.count == 0 ? FeatureTable{} : rebuild(index, base, type, {}, indexer);
}

}  // namespace shoal
