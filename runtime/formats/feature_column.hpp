#pragma once

#include <optional>

#include "runtime/formats/table.hpp"

namespace shoal {

/// Collects one column of a text table as a feature. Its type is the feature's if that exists
/// already or is declared, and otherwise the first of int64, float64, bool and string that holds
/// every cell. An empty cell leaves the feature unset, and so does "NA" or the like among numbers.
class FeatureColumn {
 public:
  FeatureColumn(const Table& table, std::size_t column, const FeatureList& existing);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Whether its type was known before its cells. Such a feature is created even if they are empty.
  [[nodiscard]] bool declared() const { return declared_; }

  /// Takes the cell of the table's current row.
  void add();

  /// Fixes the type once every row is in.
  void finish();

  /// The values of the given rows, for whichever of `keys` have one.
  struct Values {
    std::vector<Key> keys;
    Array array;
  };
  [[nodiscard]] Values values(std::span<const Key> keys, std::span<const std::uint64_t> rows) const;

  /// Such as `label as int64`.
  [[nodiscard]] std::string describe() const;

 private:
  void narrow_choices(std::string_view cell);

  const Table* table_;
  std::size_t column_;
  std::string name_;
  bool declared_ = false;
  ValueType type_{DType::string};
  std::string bytes_;
  StringList cells_;
  bool all_integers_ = true;
  bool all_reals_ = true;
  bool all_booleans_ = true;
  bool all_numeric_ = true;  // With either decimal mark.
  std::uint64_t values_ = 0;
  std::uint64_t numbers_ = 0;
  std::uint64_t first_text_line_ = 0;
  std::string first_text_;
};

}  // namespace shoal
