#include "runtime/formats/feature_column.hpp"

#include "runtime/formats/feature_text.hpp"

namespace shoal {
namespace {

bool is_all_digits(std::string_view cell) {
  return cell.find_first_not_of("+-0123456789") == std::string_view::npos;
}

}  // namespace

FeatureColumn::FeatureColumn(const Table& table, std::size_t column, const FeatureList& existing)
    : table_(&table), column_(column), name_(table.name_of(column)) {
  if (!is_utf8(name_)) {
    fail(Errc::bad_format, "{}: the header {} is not UTF-8. Save the file as UTF-8.", table.file(),
         quote(name_));
  }
  FeatureList known = existing;
  for (const std::string& text : table.options().declare) {
    if (const Feature feature = parse_declaration(text); feature.name == name_)
      known.declare(feature);
  }
  if (const auto feature = known.find(name_)) {
    declared_ = true;
    type_ = known.items[*feature].type;
  }
}

void FeatureColumn::narrow_choices(std::string_view cell) {
  ++values_;
  // Codes such as "007", and integers too long for int64, would lose digits as numbers.
  const bool integer = is_all_digits(cell) && parse_integer<std::int64_t>(cell);
  const bool code = has_leading_zero(cell) || (is_all_digits(cell) && !integer);
  const bool real = !code && parse_real(cell, table_->decimal_comma());
  numbers_ += real ? 1 : 0;
  all_integers_ = all_integers_ && integer && !code;
  all_reals_ = all_reals_ && real;
  all_booleans_ = all_booleans_ && parse_boolean(cell);
  all_numeric_ = all_numeric_ && (real || (!code && looks_numeric(cell)));
  if (!real && !code && first_text_line_ == 0) {
    first_text_line_ = table_->line();
    first_text_ = cell;
  }
}

void FeatureColumn::add() {
  const std::string_view cell = table_->cell(column_);
  if (!is_utf8(cell)) {
    table_->refuse(column_, Errc::bad_format, "is not UTF-8. Save the file as UTF-8.");
  }
  cells_.push_back(cell);
  if (means_missing(cell)) return;
  if (!declared_) {
    narrow_choices(cell);
  } else if (!parse_feature_text(cell, type_, bytes_, table_->decimal_comma())) {
    table_->refuse(column_, Errc::bad_number,
                   fmt::format("does not fit feature {}, which holds {}. Mend it, or rename the "
                               "column.",
                               quote(name_), type_.to_string()));
  }
}

void FeatureColumn::finish() {
  if (declared_) return;
  if (first_text_line_ != 0 && all_numeric_ && table_->options().decimal.empty()) {
    fail(Errc::ambiguous_input,
         "{}:{}, column {}: {} may be a number with a decimal comma. Pass --decimal , if so, or "
         "--declare {}=string to keep the column as text.",
         table_->file(), first_text_line_, column_ + 1, quote(first_text_), printable(name_));
  }
  if (first_text_line_ != 0 && 2 * numbers_ > values_) {
    fail(Errc::bad_number,
         "{}:{}, column {}: {} is not a number, as most of this column is. Mend or empty it, or "
         "pass "
         "--declare {}=string.",
         table_->file(), first_text_line_, column_ + 1, quote(first_text_), printable(name_));
  }
  type_.dtype = values_ == 0    ? DType::string
                : all_integers_ ? DType::int64
                : all_reals_    ? DType::float64
                : all_booleans_ ? DType::boolean
                                : DType::string;
}

FeatureColumn::Values FeatureColumn::values(std::span<const Key> keys,
                                            std::span<const std::uint64_t> rows) const {
  Values found;
  std::vector<std::string_view> cells;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (type_.is_string() ? cells_[rows[i]].empty() : means_missing(cells_[rows[i]])) continue;
    found.keys.push_back(keys[i]);
    cells.push_back(cells_[rows[i]]);
  }
  std::string bytes;
  found.array = Array::collect(type_, cells.size(), [&](std::size_t i) {
    if (!parse_feature_text(cells[i], type_, bytes, table_->decimal_comma())) {
      fail(Errc::internal, "{} was accepted as {}, but is not.", quote(cells[i]),
           type_.to_string());
    }
    return std::string_view(bytes);
  });
  return found;
}

std::string FeatureColumn::describe() const {
  return fmt::format("{} as {}", quote(name_), type_.to_string());
}

}  // namespace shoal
