#pragma once

#include <functional>

#include "runtime/loading/destination.hpp"
#include "runtime/tables/feature_column.hpp"

namespace shoal {

/// The free columns of a table, as features. Their rows are held until they are handed over, which
/// waits for the end of the table if any type has to be inferred.
class TableFeatures {
 public:
  using Set = std::function<void(const Feature&, std::span<const Key>, const ArrayView&)>;

  /// `existing` is null if the rows go to several types.
  TableFeatures(Table& table, const FeatureList* existing, TimeColumn::Use use, Destination& to);

  [[nodiscard]] bool empty() const { return columns_.empty(); }

  [[nodiscard]] std::span<const FeatureColumn> columns() const { return columns_; }

  /// Whether some column holds one number a row.
  [[nodiscard]] bool has_numbers() const;

  /// Takes the table's current row, and returns its number among those held.
  std::uint64_t add();
  /// Whether enough rows are held, and they can be handed over now.
  [[nodiscard]] bool is_full() const;

  /// Call after the last row, and before that is handed over.
  void settle();

  /// Calls `set` for each feature with the values of some rows, which belong to `keys`.
  void hand_over(std::span<const Key> keys, std::span<const std::uint64_t> rows,
                 const Set& set) const;
  void clear();

 private:
  Table& table_;
  Destination& to_;
  std::vector<FeatureColumn> columns_;
  bool is_for_one_type_;
  bool can_stream_ = true;
  std::uint64_t rows_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace shoal
