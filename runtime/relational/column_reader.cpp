#include "runtime/relational/column_reader.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

namespace shoal {
namespace {

// More values than these are taken for text, unless the column is said to be categorical.
constexpr std::size_t guessed_categories_max = 4096;
constexpr std::size_t guessed_category_bytes_max = std::size_t{128} << 10;

ColumnKind natural_kind(const ValueType& type, bool is_date) {
  if (is_date) return ColumnKind::timestamp;
  if (!type.shape.empty()) return ColumnKind::embedding;
  if (type.is_string()) return ColumnKind::text;
  return type.dtype == DType::boolean ? ColumnKind::categorical : ColumnKind::numerical;
}

/// From a JSON array of strings or numbers, or from items with bars between them.
std::optional<std::string> list_as_json(std::string_view cell) {
  if (!cell.starts_with('[') && !cell.starts_with('{')) {
    std::vector<std::string> items = absl::StrSplit(std::string(cell), '|', absl::SkipWhitespace());
    for (std::string& item : items) absl::StripAsciiWhitespace(&item);
    return nlohmann::json(items).dump();
  }
  const auto list = nlohmann::json::parse(cell, nullptr, false);
  if (!list.is_array() ||
      std::any_of(list.begin(), list.end(), [](const auto& item) { return item.is_structured(); }))
    return std::nullopt;
  return list.dump();
}

}  // namespace

ColumnReader::ColumnReader(const Table& table, ColumnPlan plan, std::size_t node_type,
                           WriteBuilder& write, StagingArea& area)
    : table_(&table),
      plan_(std::move(plan)),
      type_(node_type),
      write_(&write),
      area_(&area),
      cells_(table, plan_.column, plan_.known, plan_.is_declared, TimeColumn::Use::node_feature,
             write) {
  const ArrayColumn* array = table.array(plan_.column);
  may_hold_codes_ = plan_.is_stored && plan_.kind == ColumnKind::numerical && !plan_.is_declared &&
                    (array == nullptr || array->values.type.is_string());
}

void ColumnReader::add() {
  places_.push_back(places_.size());
  if (plan_.kind == ColumnKind::list) return add_list();
  if (may_hold_codes_ && has_leading_zero(table_->cell(plan_.column))) {
    table_->refuse(plan_.column, Errc::bad_number,
                   "would lose its leading zero, as the column was loaded as numbers. Call "
                   "drop_feature, and load it with the kind \"categorical\" or \"text\".");
  }
  cells_.add();
}

void ColumnReader::add_list() {
  if (const ArrayColumn* array = table_->array(plan_.column))
    if (!array->values.type.shape.empty()) settle_kind(array->values.type);  // Which refuses it.
  const std::string_view cell = table_->cell(plan_.column);
  if (!is_utf8(cell)) table_->refuse(plan_.column, Errc::bad_format, not_utf8_advice);
  const auto list = means_missing(cell) ? "" : list_as_json(cell);
  if (!list) {
    table_->refuse(plan_.column, Errc::bad_format,
                   R"(is not a list. Write it like ["a", "b"] or a|b, or load it as text.)");
  }
  lists_.push_back(*list);
}

FeatureColumn::Values ColumnReader::take() {
  FeatureColumn::Values values;
  if (plan_.kind == ColumnKind::list) {
    std::ranges::copy_if(places_, back_inserter(values.keys),
                         [&](std::size_t row) { return !lists_[row].empty(); });
    values.array = Array::collect({DType::string}, values.keys.size(),
                                  [&](std::size_t i) { return lists_[values.keys[i]]; });
  } else {
    values = cells_.values(places_, places_);
    if (values.array.type.is_string() && table_->array(plan_.column) == nullptr) {
      // As MySQL and PostgreSQL write no value into a file.
      const ArrayView cells = values.array.view();
      std::vector<std::uint64_t> rows;
      for (std::size_t i = 0; i < cells.rows(); ++i) {
        if (cells[i] != "\\N") rows.push_back(values.keys[i]);
      }
      if (rows.size() < cells.rows()) values = cells_.values(rows, rows);
    }
  }
  cells_.clear();
  lists_ = {};
  places_.clear();
  return values;
}

void ColumnReader::settle_kind(const ValueType& type) {
  const ColumnKind natural = natural_kind(type, cells_.feature().is_date);
  const ColumnKind asked = plan_.kind;
  const bool may_be_coded = asked == ColumnKind::none || asked == ColumnKind::categorical;
  is_holding_ = type.is_string() && may_be_coded && !plan_.is_stored;
  if (is_holding_) return;
  if (asked == ColumnKind::none) plan_.kind = natural;
  if (plan_.kind == natural || (type.is_string() && (may_be_coded || asked == ColumnKind::list)))
    return;
  fail(Errc::type_mismatch, "{}: column {} holds {}, so its kind cannot be {}. Convert it first.",
       table_->name(), quote(table_->name_of(plan_.column)), cells_.feature().type_name(),
       name_of(asked));
}

void ColumnReader::write(FeatureColumn::Values values, std::span<const Key> keys) {
  const std::size_t count = values.keys.size();
  values_ += count;
  missing_ += keys.size() - count;
  if (plan_.is_stored && count < keys.size() && !table_->options().skip_empty) {
    std::vector<Key> emptied;
    for (std::size_t row = 0, next = 0; row < keys.size(); ++row) {
      if (next < count && values.keys[next] == row) {
        ++next;
      } else {
        emptied.push_back(keys[row]);
      }
    }
    write_->unset_node_feature(type_, write_->schema().node_types[type_].feature(plan_.feature),
                               emptied);
  }
  if (count == 0) return;
  if (!std::exchange(has_values_, true)) settle_kind(values.array.type);
  for (Key& key : values.keys) key = keys[key];
  is_holding_ ? count_and_hold(values) : set(values.keys, values.array.view());
}

void ColumnReader::count_and_hold(const FeatureColumn::Values& values) {
  const auto keep = [&](const Buffer& buffer) { return area_->keep(buffer.as<std::byte>()); };
  const Array& array = values.array;
  waiting_.push_back({area_->keep(std::as_bytes(std::span(values.keys))),
                      {array.type, array.rows, keep(array.bytes), keep(array.offsets)}});
  const ArrayView strings = array.view();
  for (std::size_t row = 0; row < strings.rows(); ++row) {
    const absl::string_view value(strings[row].data(), strings[row].size());
    if (counts_[value]++ == 0) distinct_bytes_ += value.size();
  }
  const bool is_asked = plan_.kind == ColumnKind::categorical;
  if (counts_.size() <= (is_asked ? Categories::count_max : guessed_categories_max) &&
      distinct_bytes_ <= (is_asked ? Categories::bytes_max : guessed_category_bytes_max))
    return;
  if (!is_asked) plan_.kind = ColumnKind::text;
  release({});  // Which refuses that many categories.
}

void ColumnReader::release(const Categories& categories) {
  is_holding_ = false;
  counts_ = {};
  for (const Waiting& chunk : std::exchange(waiting_, {}))
    set(chunk.keys.as<Key>(), chunk.values.view(), categories);
}

void ColumnReader::finish() {
  if (!is_holding_) return;
  if (plan_.kind == ColumnKind::none)
    plan_.kind = 2 * counts_.size() <= values_ ? ColumnKind::categorical : ColumnKind::text;
  std::vector<std::string> ranked;
  if (plan_.kind == ColumnKind::categorical) {
    for (const auto& entry : counts_) ranked.push_back(entry.first);
    std::ranges::sort(ranked);
    std::ranges::stable_sort(ranked, std::greater(),
                             [&](const std::string& value) { return counts_.at(value); });
  }
  release(Categories(std::move(ranked)));
}

void ColumnReader::set(std::span<const Key> keys, const ArrayView& values,
                       const Categories& categories) {
  Feature feature = cells_.feature();
  feature.name = plan_.feature;
  feature.type = values.type();
  feature.may_be_time = plan_.may_be_time && feature.is_date;
  feature.is_int8 = plan_.known && plan_.known->is_int8;
  feature.kind = plan_.kind;
  feature.categories = categories;
  try {
    write_->declare_node_feature(type_, feature);
    write_->set_node_feature(type_, feature.name, keys, values);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", table_->name(), error.what());
  }
}

std::string ColumnReader::describe() const {
  if (kind() == ColumnKind::none) return "left out, as it is empty";
  const NodeType& nodes = write_->schema().node_types[type_];
  const Feature& feature = nodes.features.items[nodes.feature(plan_.feature)];
  std::string text(name_of(feature.kind));
  if (feature.is_coded()) {
    text += ", with " + counted(feature.categories.values().size(), "value");
  } else if (!feature.type.is_string() && !feature.is_date) {
    text += ", " + feature.type_name();
  }
  if (feature.name != table_->name_of(plan_.column)) text += ", as " + quote(feature.name);
  return missing_ == 0 ? text : text + ", missing in " + counted(missing_, "row");
}

}  // namespace shoal
