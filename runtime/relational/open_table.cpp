#include "runtime/relational/open_table.hpp"

#include <absl/strings/str_split.h>

#include "runtime/core/nearest_name.hpp"
#include "runtime/relational/names.hpp"
#include "runtime/tables/array_rows.hpp"
#include "runtime/tables/text_rows.hpp"
#include "runtime/tables/time_column.hpp"

namespace shoal {

OpenTable::OpenTable(const NamedTable& source, LoadOptions options, const Observer& observer)
    : options_(std::move(options)), source_(source.open()) {
  options_.header = options_.header.value_or(true);
  if (const auto* file = std::get_if<SourceFile>(&source_)) {
    parts_.emplace(std::span(file, 1), options_, observer);
    auto rows = std::make_unique<TextRows>(*parts_, TableKind::nodes, options_);
    rows->doubt_every_comment();
    table_ = std::move(rows);
  } else {
    table_ = std::make_unique<ArrayRows>(std::get<ArraySource>(source_), options_);
  }
  columns_ = table_->free_columns();
  for (const std::size_t column : columns_) names_.push_back(table_->name_of(column));
}

MaybeColumn OpenTable::find(const std::string& name) const {
  const auto place = find_name(names_, name);
  return place ? MaybeColumn(columns_[*place]) : std::nullopt;
}

std::vector<std::size_t> OpenTable::find_all(const std::string& names) const {
  if (const MaybeColumn one = find(names)) return {*one};
  std::vector<std::size_t> found;
  const std::vector<std::string> parts = absl::StrSplit(names, ',');
  for (const std::string& name : parts) {
    if (const MaybeColumn column = find(name)) found.push_back(*column);
  }
  if (!found.empty() && found.size() < parts.size()) fail_no_column(names, "link");
  return found;
}

void OpenTable::fail_no_column(const std::string& name, std::string_view role) const {
  fail(Errc::invalid_argument, "{} has no column {} for its {}. {}", table_->name(), quote(name),
       role, offer_names(name, names_));
}

std::vector<std::string_view> first_values(const Table& table, std::size_t column) {
  std::vector<std::string_view> values;
  for (const SampleRow& row : table.layout().sample) {
    if (!means_missing(row.cells[column])) values.emplace_back(row.cells[column]);
  }
  return values;
}

bool spells_date(std::string_view text, const LoadOptions& options) {
  // 1.2.10 is likelier to be a version.
  const bool is_dotted = text.find_first_not_of("0123456789.") == std::string_view::npos;
  const bool has_year = text.find('.') == 4 || text.size() - text.rfind('.') == 5;
  return (!is_dotted || has_year || !options.dates.empty()) && looks_like_date(text);
}

bool holds_dates(const Table& table, std::size_t column) {
  if (is_typed_as_dates(table, column)) return true;
  constexpr std::size_t tried_max = 20;
  const auto values = first_values(table, column);
  return !values.empty() &&
         std::ranges::all_of(std::span(values).first(std::min(tried_max, values.size())),
                             [&](auto text) { return spells_date(text, table.options()); });
}

}  // namespace shoal
