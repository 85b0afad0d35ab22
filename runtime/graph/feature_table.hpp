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

/// What an unused row of a dense index costs.
[[nodiscard]] std::size_t row_cost(const ValueType& type);

/// A FeatureTable being built: the bytes for each row, wherever they are now.
class FeatureRows {
 public:
  FeatureRows(const KeyIndex& index, const ValueType& type)
      : index_(index),
        type_(type),
        unused_row_(type.row_bytes(), '\0'),
        values_(index.rows, unused_row_) {}
  FeatureRows(const FeatureRows&) = delete;
  FeatureRows& operator=(const FeatureRows&) = delete;
  ~FeatureRows() = default;

  std::string_view& operator[](std::uint32_t row) { return values_[row]; }
  [[nodiscard]] FeatureTable finish() const;

 private:
  const KeyIndex& index_;
  const ValueType& type_;
  std::string unused_row_;
  std::vector<std::string_view> values_;
};

/// The last value for a key wins.
[[nodiscard]] FeatureTable build_features(const FeatureRecords& records, const ValueType& type,
                                          KeyIndexer& indexer);

/// `base` with no values for `keys`.
[[nodiscard]] FeatureTable remove_features(const FeatureTable& base, const ValueType& type,
                                           std::span<const Key> keys, KeyIndexer& indexer);

}  // namespace shoal
