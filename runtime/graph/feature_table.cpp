#include "runtime/graph/feature_table.hpp"

namespace shoal {

FeatureTable update_features(const FeatureTable& base, const ValueType& type,
                             const FeatureRecords& updates, KeyIndexer& indexer) {
  if (updates.keys.empty()) return base;
  const std::size_t row_bytes = type.is_string() ? sizeof(std::uint64_t) : type.row_bytes();
  const KeyIndex index = indexer.extend(base.index, updates.keys, row_bytes);

  const std::string unused_row(type.row_bytes(), '\0');
  std::vector<std::string_view> values(index.rows, unused_row);
  const auto kept = base.index.sorted_keys(indexer.partitioner());
  const auto old_rows = indexer.rows_of(base.index, kept);
  const auto new_rows = indexer.rows_of(index, kept);
  const ArrayView old_values = base.rows(type);
  for (std::size_t i = 0; i < kept.size(); ++i) values[new_rows[i]] = old_values[old_rows[i]];
  const auto updated_rows = indexer.rows_of(index, updates.keys);
  for (std::size_t i = 0; i < updated_rows.size(); ++i) values[updated_rows[i]] = updates.values[i];

  const Array array =
      Array::collect(type, index.rows, [&](std::size_t row) { return values[row]; });
  return {index, Column(array.bytes), Column(array.offsets)};
}

}  // namespace shoal
