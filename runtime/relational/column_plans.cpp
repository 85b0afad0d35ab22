#include "runtime/relational/column_plans.hpp"

#include "runtime/formats/feature_text.hpp"
#include "runtime/relational/names.hpp"

namespace shoal {
namespace {

std::string feature_name_for(const Table& table, std::size_t column, const NodeType& nodes) {
  std::string name = table.name_of(column);
  const auto& header = table.layout().header;
  const auto is_in_header = [&](const std::string& other) {
    return std::ranges::count(header, other) > 0;
  };
  const auto is_reserved = [](const std::string& other) {
    return other == row_time_name || other == row_hash_name || kind_of_group(other);
  };
  if (is_reserved(name)) {
    while (is_in_header(name) || is_reserved(name)) name += '_';
  }
  const auto known = find_name(nodes.features.items, name, &Feature::name);
  if (!known) return name;
  const std::string& spelled = nodes.features.items[*known].name;
  return is_in_header(spelled) || is_reserved(spelled) ? name : spelled;
}

bool holds_booleans(const Table& table, std::size_t column) {
  if (const ArrayColumn* array = table.array(column))
    return array->values.type == ValueType{DType::boolean};
  const auto values = first_values(table, column);
  return !values.empty() &&
         std::ranges::all_of(values, [](auto cell) { return parse_boolean(cell).has_value(); });
}

/// As PostgreSQL writes them.
bool holds_t_and_f(const Table& table, std::size_t column) {
  const auto values = first_values(table, column);
  const auto trues = std::ranges::count(values, "t");
  const auto falses = std::ranges::count(values, "f");
  return table.array(column) == nullptr && trues > 0 && falses > 0 &&
         std::cmp_equal(trues + falses, values.size());
}

/// The type that a kind calls for, where the column's own may not do.
std::optional<Feature> type_for(ColumnKind kind, const Table& table, std::size_t column) {
  const std::string& name = table.name_of(column);
  const ArrayColumn* array = table.array(column);
  const bool is_text = array == nullptr || array->values.type.is_string();
  const auto values = first_values(table, column);
  if (kind == ColumnKind::timestamp || (kind == ColumnKind::none && holds_dates(table, column)))
    return Feature::date(name);
  const bool is_categorical = kind == ColumnKind::categorical;
  if ((is_categorical && holds_booleans(table, column)) ||
      ((is_categorical || kind == ColumnKind::none) && holds_t_and_f(table, column)))
    return Feature{name, {DType::boolean}};
  if (kind == ColumnKind::categorical || kind == ColumnKind::text || kind == ColumnKind::list)
    return Feature{name, {DType::string}};
  if (kind == ColumnKind::numerical && is_text && array != nullptr)
    return Feature{name, {DType::float64}};
  if (kind != ColumnKind::embedding || !is_text || values.empty()) return std::nullopt;
  std::string numbers(values[0]);
  const std::string_view marks = table.decimal_comma() ? "[];" : "[];,";
  std::ranges::replace_if(
      numbers, [&](char c) { return marks.find(c) != std::string_view::npos; }, ' ');
  return Feature{name, {DType::float32, {count_words(numbers)}}};
}

}  // namespace

ColumnPlan plan_column(const Table& table, std::size_t column, const NodeType& nodes,
                       ColumnKind asked, ColumnKind hint) {
  ColumnPlan plan{column, feature_name_for(table, column, nodes), asked};
  const FeatureList declared = declared_features(table.options());
  const auto declaration = find_name(declared.items, table.name_of(column), &Feature::name);
  plan.is_declared = declaration.has_value();
  if (const auto stored = nodes.features.find(plan.feature)) {
    const Feature& feature = plan.known.emplace(nodes.features.items[*stored]);
    plan.is_stored = true;
    if (feature.kind != ColumnKind::none) plan.kind = feature.kind;
    if (asked != ColumnKind::none && asked != plan.kind) {
      fail(Errc::type_mismatch,
           "{}: column {} was loaded as {}, not as {}. To change that, call drop_feature and load "
           "the table again.",
           table.name(), quote(plan.feature), name_of(plan.kind), name_of(asked));
    }
  } else if (declaration) {
    plan.known = declared.items[*declaration];
  } else {
    if (asked == ColumnKind::none) plan.kind = hint;
    plan.known = type_for(plan.kind, table, column);
  }
  return plan;
}

void infer_types(OpenTable& table, std::vector<ColumnPlan>& plans, WriteBuilder& write) {
  std::vector<std::pair<ColumnPlan*, FeatureColumn>> columns;
  for (ColumnPlan& plan : plans) {
    if (plan.known || table->heading(plan.column).dtype) continue;
    table->refuse_thousands(plan.column);
    columns.emplace_back(&plan, FeatureColumn(*table, plan.column, std::nullopt, false,
                                              TimeColumn::Use::node_feature, write));
  }
  std::vector<bool> has_values(columns.size());
  std::vector<bool> are_dates(columns.size());
  while (!columns.empty() && table->next()) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      FeatureColumn& cells = columns[i].second;
      cells.add();
      if (!has_values[i] && !means_missing(table->cell(cells.column()))) {
        has_values[i] = true;
        // The first rows, by which dates are known, may all be empty.
        are_dates[i] = first_values(*table, cells.column()).empty() &&
                       spells_date(table->cell(cells.column()), table->options());
      }
      if (cells.held_bytes() > 16384 || !has_values[i]) cells.clear();
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    auto& [plan, cells] = columns[i];
    cells.settle();
    plan->known = are_dates[i] ? Feature::date(plan->feature) : cells.feature();
    // As numbers, a cell that is not one is refused with its place, and "NA" is no value.
    if (plan->known->type.is_string() && (plan->kind == ColumnKind::numerical || !has_values[i]))
      plan->known->type = {DType::float64};
  }
}

}  // namespace shoal
