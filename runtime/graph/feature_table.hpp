#pragma once

#include <string_view>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/graph/key_index.hpp"

namespace shoal {

/// One partition's values of one feature. A key that the index lacks has no value.
struct FeatureTable {
  KeyIndex index;
  Column values;
  Column offsets;  ///< Strings only: uint64, rows + 1.

  /// Verifies the table and returns its rows.
  [[nodiscard]] ArrayView rows(const ValueType& type) const {
    return {type, index.rows, values.all<char>().data(), offsets.all<std::uint64_t>().data()};
  }
};

/// Values to set, in order of arrival. The bytes belong to the write that brought them.
struct FeatureRecords {
  std::vector<Key> keys;
  std::vector<std::string_view> values;
};

/// `base` with `updates` applied. The last value for a key wins.
[[nodiscard]] FeatureTable update_features(const FeatureTable& base, const ValueType& type,
                                           const FeatureRecords& updates, KeyIndexer& indexer);

/// `base` with no values for `keys`.
[[nodiscard]] FeatureTable remove_features(const FeatureTable& base, const ValueType& type,
                                           std::span<const Key> keys, KeyIndexer& indexer);

}  // namespace shoal
