#include "runtime/loading/table_features.hpp"

#include "runtime/writes/router.hpp"

namespace shoal {
namespace {

/// Those of --declare. One that names no column exactly stands for the column in another case.
FeatureList declared_columns(const Table& table) {
  FeatureList declared = declared_features(table.options());
  std::vector<std::string> names;
  for (const std::size_t column : table.free_columns()) names.push_back(table.name_of(column));
  for (Feature& feature : declared.items) {
    if (std::ranges::find(names, feature.name) != names.end()) continue;
    const auto other = std::ranges::find(names, lowercase(feature.name), lowercase);
    if (other != names.end() && !declared.find(*other)) feature.name = *other;
  }
  return declared;
}

}  // namespace

TableFeatures::TableFeatures(Table& table, const FeatureList* existing, TimeColumn::Use use,
                             Destination& to)
    : table_(table), to_(to), is_for_one_type_(existing != nullptr) {
  const FeatureList none;
  const FeatureList declared = declared_columns(table);
  for (const Feature& feature : declared.items) {
    if (feature.is_int8) to.write.store_as_int8(feature.name);
  }
  for (const std::size_t column : table.free_columns()) {
    columns_.emplace_back(
        table, column,
        known_feature(table.name_of(column), existing != nullptr ? *existing : none, declared),
        declared.find(table.name_of(column)).has_value(), use, to.write);
    if (!columns_.back().is_inferred()) continue;
    can_stream_ = false;
    table.refuse_thousands(column);
  }
}

bool TableFeatures::has_numbers() const {
  return std::ranges::any_of(columns_, [](const FeatureColumn& column) {
    const auto& type = column.type();
    return type && type->dtype < DType::boolean && type->shape.empty() && !column.feature().is_date;
  });
}

std::uint64_t TableFeatures::add() {
  bytes_ = 0;
  for (FeatureColumn& column : columns_) {
    column.add();
    bytes_ += column.held_bytes() + rows_ * sizeof(std::uint64_t);
  }
  return rows_++;
}

bool TableFeatures::is_full() const {
  constexpr std::size_t bytes_max = std::size_t{16} << 20;
  return can_stream_ && (rows_ >= run_rows_max || bytes_ >= bytes_max);
}

void TableFeatures::settle() {
  for (FeatureColumn& column : columns_) {
    column.settle();
    table_.note_use(column.column(), column.describe());
    to_.warn(column.warning());
  }
}

void TableFeatures::hand_over(std::span<const Key> keys, std::span<const std::uint64_t> rows,
                              const Set& set) const {
  for (const FeatureColumn& column : columns_) {
    const auto values = column.values(keys, rows);
    if (values.keys.empty() && !(column.was_known() && is_for_one_type_)) continue;
    try {
      set(column.feature(), values.keys, values.array.view());
    } catch (const Error& error) {
      if (error.code() != Errc::type_mismatch) throw;
      fail(error.code(), "{}: {} --declare {}=TYPE reads the column as a type.", table_.name(),
           error.what(), printable(column.name()));
    }
  }
}

void TableFeatures::clear() {
  for (FeatureColumn& column : columns_) column.clear();
  rows_ = bytes_ = 0;
}

}  // namespace shoal
