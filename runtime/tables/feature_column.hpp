#pragma once

#include <optional>

#include "runtime/graph/schema.hpp"
#include "runtime/tables/time_column.hpp"

namespace shoal {

/// Those of --declare.
[[nodiscard]] FeatureList declared_features(const LoadOptions& options);

/// The feature as it is or is declared. Throws if those differ.
[[nodiscard]] std::optional<Feature> known_feature(const std::string& name,
                                                   const FeatureList& existing,
                                                   const FeatureList& declared);

/// Collects one column of a table as a feature. Its type is the first of: the known one, that of
/// its array or its heading, and the first of int64, float64, bool and string that holds every
/// cell. An empty cell leaves the feature unset, and so does "NA" or the like among numbers.
class FeatureColumn {
 public:
  FeatureColumn(const Table& table, std::size_t column, const std::optional<Feature>& known,
                bool is_declared, TimeColumn::Use use, WriteBuilder& write);

  [[nodiscard]] std::size_t column() const { return column_; }
  [[nodiscard]] const std::string& name() const { return table_->name_of(column_); }

  /// None until a cell has shown it.
  [[nodiscard]] const std::optional<ValueType>& type() const { return type_; }

  /// Once the type is settled.
  [[nodiscard]] Feature feature() const;
  [[nodiscard]] std::string warning() const { return dates_ ? dates_->warning() : ""; }

  /// Such a feature is created even if its cells are empty.
  [[nodiscard]] bool was_known() const { return was_known_; }
  /// If so, values() has to wait for settle().
  [[nodiscard]] bool is_inferred() const { return is_inferred_; }
  [[nodiscard]] std::size_t held_bytes() const { return cells_.bytes().size(); }

  /// Both wait for settle() if the type is inferred.
  [[nodiscard]] bool has_unset() const { return unset_ > 0; }
  [[nodiscard]] bool is_set(std::uint64_t row) const { return is_set_[row]; }

  /// Takes the cell of the table's current row.
  void add();

  /// Fixes an inferred type once every row is in.
  void settle();

  /// The values of the given rows, for whichever of `keys` have one.
  struct Values {
    std::vector<Key> keys;
    Array array;
  };
  [[nodiscard]] Values values(std::span<const Key> keys, std::span<const std::uint64_t> rows) const;

  /// Forgets the rows so far. The next is row 0.
  void clear();

  /// Such as "feature, int64, unset in 3 rows".
  [[nodiscard]] std::string describe() const;

 private:
  /// The evidence for an inferred type.
  struct Choices {
    bool all_integers = true;
    bool all_reals = true;
    bool all_booleans = true;
    bool all_numeric = true;  // With any marks.
    std::uint64_t values = 0;
    std::uint64_t numbers = 0;
    std::string first_text;  // With its place.
  };

  void note_if_rounded(std::string_view cell);
  void refuse_rounded() const;
  void narrow_choices(std::string_view cell);
  [[nodiscard]] std::optional<std::string_view> packed_cell();
  [[nodiscard]] bool is_unset(std::string_view cell) const;

  const Table* table_;
  std::size_t column_;
  bool was_known_;
  bool is_inferred_;
  bool may_round_;  // The user chose the type, for this load.
  bool may_be_time_;
  std::optional<TimeColumn> dates_;
  std::optional<ValueType> type_;
  StringList cells_;  // Text if the type is inferred, and otherwise packed.
  std::vector<bool> is_set_;
  Choices choices_;
  std::string first_rounded_;  // An integer that float64 cannot hold, with its place.
  std::uint64_t rows_ = 0;
  std::uint64_t unset_ = 0;
  std::string text_;
  std::string bytes_;
};

}  // namespace shoal
