#include "runtime/graph/feature_table.hpp"

namespace shoal {

std::size_t row_cost(const ValueType& type) {
  return type.is_string() ? sizeof(std::uint64_t) : type.row_bytes();
}

FeatureTable FeatureRows::finish() const {
  const Array array =
      Array::collect(type_, index_.rows, [&](std::size_t row) { return values_[row]; });
  return {index_, Column(array.bytes), Column(array.offsets)};
}

FeatureTable build_features(const FeatureRecords& records, const ValueType& type,
                            KeyIndexer& indexer) {
  if (records.keys.empty()) return {};
  const KeyIndex index = indexer.extend({}, records.keys, row_cost(type));
  FeatureRows rows(index, type);
  const auto places = indexer.rows_of(index, records.keys);
  for (std::size_t i = 0; i < places.size(); ++i) rows[places[i]] = records.values[i];
  return rows.finish();
}

FeatureTable remove_features(const FeatureTable& base, const ValueType& type,
                             std::span<const Key> keys, KeyIndexer& indexer) {
  const KeyIndex index = indexer.shrink(base.index, keys, row_cost(type));
  if (index.count == base.index.count) return base;
  if (index.count == 0) return {};
  const auto kept = index.sorted_keys(indexer.partitioner());
  const auto from = indexer.rows_of(base.index, kept);
  const auto to = indexer.rows_of(index, kept);
  const ArrayView values = base.rows(type);
  FeatureRows rows(index, type);
  for (std::size_t i = 0; i < kept.size(); ++i) rows[to[i]] = values[from[i]];
  return rows.finish();
}

}  // namespace shoal
