#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtime/tables/feature_column.hpp"

namespace shoal {

/// What is settled about a column before its rows are read.
struct ColumnPlan {
  std::size_t column = 0;
  std::string feature;
  ColumnKind kind = ColumnKind::none;  ///< If none, its values decide.
  std::optional<Feature> known = {};   ///< The type to read it as.
  bool is_stored = false;              ///< The graph has the feature already.
  bool is_declared = false;
  bool may_be_time = false;  ///< If it holds dates, a sample that ignored them might leak.
};

/// Takes one column of a table into a write, a chunk of rows at a time.
///
/// A new column of strings is categorical if it has few values, and they repeat. That shows only at
/// its end, as does their order of frequency, so its rows wait until then.
class ColumnReader {
 public:
  ColumnReader(const Table& table, ColumnPlan plan, std::size_t node_type, WriteBuilder& write,
               StagingArea& area);

  [[nodiscard]] const ColumnPlan& plan() const { return plan_; }
  [[nodiscard]] bool has_dates() const { return cells_.feature().is_date; }
  [[nodiscard]] std::size_t held_bytes() const {
    return cells_.held_bytes() + lists_.bytes().size();
  }

  /// Takes the cell of the table's current row.
  void add();

  /// The values since the last call. Their keys are their places among those rows.
  [[nodiscard]] FeatureColumn::Values take();

  /// Writes such values, given the key of each of those rows. The others lose theirs.
  void write(FeatureColumn::Values values, std::span<const Key> keys);

  /// Call after the last row.
  void finish();

  /// None if the column is new and has no value.
  [[nodiscard]] ColumnKind kind() const {
    return has_values_ || plan_.is_stored ? plan_.kind : ColumnKind::none;
  }
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] std::string warning() const { return cells_.warning(); }

 private:
  struct Waiting {
    Buffer keys;
    Array values;
  };

  void add_list();
  void settle_kind(const ValueType& type);
  void count_and_hold(const FeatureColumn::Values& values);
  void release(const Categories& categories);
  void set(std::span<const Key> keys, const ArrayView& values, const Categories& categories = {});

  const Table* table_;
  ColumnPlan plan_;
  std::size_t type_;
  WriteBuilder* write_;
  StagingArea* area_;
  FeatureColumn cells_;
  StringList lists_;  // In place of `cells_`. Empty for no value.
  std::vector<std::uint64_t> places_;
  bool may_hold_codes_ = false;  // Text is read into numbers that an earlier load chose.
  bool has_values_ = false;
  bool is_holding_ = false;
  std::vector<Waiting> waiting_;
  absl::flat_hash_map<std::string, std::uint64_t> counts_;
  std::size_t distinct_bytes_ = 0;
  std::uint64_t values_ = 0;
  std::uint64_t missing_ = 0;
};

}  // namespace shoal
