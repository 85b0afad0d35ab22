#include "runtime/tables/feature_column.hpp"

#include "runtime/formats/feature_text.hpp"
#include "runtime/tables/array_rows.hpp"

namespace shoal {
namespace {

bool is_all_digits(std::string_view cell) {
  return cell.find_first_not_of("+-0123456789") == std::string_view::npos;
}

/// Such as "1.234,5" or "1 234": a number once the marks between its thousands are gone.
bool looks_grouped(std::string_view cell) {
  constexpr std::string_view digits = "0123456789";
  const std::size_t start = cell.starts_with('-') ? 1 : 0;
  std::size_t at = cell.find_first_not_of(digits, start);
  if (at == start || at > start + 3) return false;
  const std::string_view mark = cell.substr(at, cell.find_first_of(digits, at) - at);
  constexpr std::array marks{".", ",", " ", "'", "\u00a0", "\u202f"};
  if (std::ranges::count(marks, mark) == 0) return false;
  while (cell.substr(at).starts_with(mark)) {
    const std::size_t end = std::min(cell.size(), cell.find_first_not_of(digits, at + mark.size()));
    if (end - at != mark.size() + 3) return false;
    at = end;
  }
  return at == cell.size() || looks_numeric(cell.substr(at));
}

}  // namespace

FeatureList declared_features(const LoadOptions& options) {
  FeatureList declared;
  for (const std::string& text : options.declare) declared.declare(parse_declaration(text));
  return declared;
}

std::optional<Feature> known_feature(const std::string& name, const FeatureList& existing,
                                     const FeatureList& declared) {
  FeatureList known;
  for (const FeatureList* list : {&existing, &declared}) {
    const auto index = list->find(name);
    if (!index) continue;
    Feature feature = list->items[*index];
    feature.is_int8 |= !known.items.empty() && known.items[0].is_int8;
    known.declare(feature);
  }
  return known.items.empty() ? std::nullopt : std::optional(known.items[0]);
}

FeatureColumn::FeatureColumn(const Table& table, std::size_t column,
                             const std::optional<Feature>& known, bool is_declared,
                             TimeColumn::Use use, WriteBuilder& write)
    : table_(&table),
      column_(column),
      was_known_(known.has_value()),
      is_inferred_(!known && table.array(column) == nullptr && !table.heading(column).dtype),
      may_round_(is_declared || table.heading(column).dtype),
      may_be_time_(table.options().time != "none" && may_hold_times(table, column)),
      type_(known ? std::optional(known->type) : std::nullopt) {
  if (!is_utf8(name()))
    fail(Errc::bad_format, "{}: the header {} {}", table.name(), quote(name()), not_utf8_advice);
  const ArrayColumn* array = table.array(column);
  const bool has_dates = is_typed_as_dates(table, column);
  if (known && !known->is_date && !is_declared && has_dates && array != nullptr) {
    fail(Errc::type_mismatch,
         "{}, column {}: these are dates, but feature {} holds {}, whose unit is not known. Rename "
         "the column, or pass --declare {}={} to store their counts as they are.",
         table.name(), column + 1, quote(name()), known->type_name(), printable(name()),
         known->type_name());
  }
  if (!(known ? known->is_date : has_dates)) return;
  type_ = {DType::int64};
  may_be_time_ = table.options().time != "none";
  dates_.emplace(table, column, use, write);
}

Feature FeatureColumn::feature() const {
  return {name(), type_.value_or(ValueType{}), dates_.has_value(), dates_ && dates_->has_rounded(),
          may_be_time_};
}

void FeatureColumn::note_if_rounded(std::string_view cell) {
  constexpr std::size_t digits_exact = 15;
  if (cell.size() > digits_exact && first_rounded_.empty() &&
      is_rounded_integer(cell, parse_real(cell).value_or(0))) {
    first_rounded_ = fmt::format("{}, column {}: {}", table_->place(), column_ + 1, quote(cell));
  }
}

void FeatureColumn::refuse_rounded() const {
  if (first_rounded_.empty() || type_ != ValueType{DType::float64}) return;
  fail(Errc::bad_number,
       "{} would lose digits, as feature {} holds float64. Pass --declare {}=float64 to round it, "
       "or {}.",
       first_rounded_, quote(name()), printable(name()),
       was_known_ ? "rename the column"
                  : "--declare " + printable(name()) + "=string to keep it as text");
}

void FeatureColumn::narrow_choices(std::string_view cell) {
  Choices& c = choices_;
  ++c.values;
  // Codes such as "007", and integers too long for int64, would lose digits as numbers.
  const bool integer = is_all_digits(cell) && parse_integer<std::int64_t>(cell);
  const bool code = has_leading_zero(cell) || (is_all_digits(cell) && !integer);
  const bool real = !code && parse_real(cell, table_->decimal_comma());
  c.numbers += real ? 1 : 0;
  c.all_integers = c.all_integers && integer && !code;
  c.all_reals = c.all_reals && real;
  c.all_booleans = c.all_booleans && parse_boolean(cell);
  c.all_numeric =
      c.all_numeric && (real || (!code && (looks_numeric(cell) || looks_grouped(cell))));
  if (!real && !code && c.first_text.empty())
    c.first_text = fmt::format("{}, column {}: {}", table_->place(), column_ + 1, quote(cell));
}

bool FeatureColumn::is_unset(std::string_view cell) const {
  const DType dtype = type_ ? type_->dtype : table_->heading(column_).dtype.value_or(DType::string);
  return dtype == DType::string ? cell.empty() : means_missing(cell);
}

std::optional<std::string_view> FeatureColumn::packed_cell() {
  if (dates_) {
    if (dates_->is_empty()) return std::nullopt;
    const std::int64_t time = dates_->read();
    return bytes_.assign(reinterpret_cast<const char*>(&time), sizeof time);
  }
  if (const ArrayColumn* array = table_->array(column_)) {
    if (is_missing(*array, table_->array_row())) return std::nullopt;
    if (!type_) type_ = array->values.type;
    if (type_ == array->values.type && !array->is_unsigned)
      return bytes_of(array->values, table_->array_row());
    const ValueType& own = array->values.type;
    if (own.shape == type_->shape && !own.is_string() && !type_->is_string() &&
        !array->is_unsigned &&
        convert_value(bytes_of(array->values, table_->array_row()), own.dtype, type_->dtype,
                      bytes_)) {
      return bytes_;
    }
  }
  std::string_view cell = table_->cell(column_);
  if (is_unset(cell)) return std::nullopt;
  const Heading& heading = table_->heading(column_);
  const bool is_list =
      type_ ? !type_->shape.empty() : heading.is_list && heading.dtype != DType::string;
  if (is_list) {
    const std::string_view marks = table_->decimal_comma() ? "[];" : "[];,";
    text_ = cell;
    std::ranges::replace_if(
        text_, [&](char c) { return marks.find(c) != std::string_view::npos; }, ' ');
    cell = text_;
  }
  if (!type_) {
    type_ = {heading.dtype.value_or(DType::string)};
    if (is_list) type_->shape = {count_words(cell)};
  }
  if (type_->is_string() && !is_utf8(cell))
    table_->refuse(column_, Errc::bad_format, not_utf8_advice);
  if (!parse_feature_text(cell, *type_, bytes_, table_->decimal_comma())) {
    table_->refuse(
        column_, Errc::bad_number,
        fmt::format(
            "does not fit feature {}, which holds {}. Mend it, or {}.", quote(name()),
            type_->to_string(),
            was_known_
                ? "rename the column. The first load fixes a type, and --declare chooses it there"
                : "pass --declare " + printable(name()) + "=string"));
  }
  return bytes_;
}

void FeatureColumn::add() {
  ++rows_;
  if (!is_inferred_) {
    const ArrayColumn* array = table_->array(column_);
    if (!may_round_ && type_ && type_->dtype == DType::float64 && type_->shape.empty() &&
        (array == nullptr || array->values.type.dtype > DType::float64)) {
      note_if_rounded(table_->cell(column_));
      refuse_rounded();
    }
    const auto bytes = packed_cell();
    cells_.push_back(bytes.value_or(""));
    is_set_.push_back(bytes.has_value());
    unset_ += bytes ? 0 : 1;
    return;
  }
  const std::string_view cell = table_->cell(column_);
  if (!is_utf8(cell)) table_->refuse(column_, Errc::bad_format, not_utf8_advice);
  cells_.push_back(cell);
  note_if_rounded(cell);
  if (!means_missing(cell)) narrow_choices(cell);
}

void FeatureColumn::settle() {
  if (!is_inferred_) return;
  const Choices& c = choices_;
  if (!c.first_text.empty() && c.all_numeric) {
    fail(
        Errc::ambiguous_input,
        "{} may be a number with other marks. Pass --decimal , if it has a decimal comma, and save "
        "it with no marks for thousands; or pass --declare {}=string to keep the column as text.",
        c.first_text, printable(name()));
  }
  if (!c.first_text.empty() && 2 * c.numbers > c.values) {
    fail(Errc::bad_number,
         "{} is not a number, as most of this column is. Mend or empty it, or pass --declare "
         "{}=string.",
         c.first_text, printable(name()));
  }
  type_ = {c.values == 0    ? DType::string
           : c.all_integers ? DType::int64
           : c.all_reals    ? DType::float64
           : c.all_booleans ? DType::boolean
                            : DType::string};
  refuse_rounded();
  for (std::size_t row = 0; row < cells_.size(); ++row) {
    is_set_.push_back(!is_unset(cells_[row]));
    unset_ += is_set_.back() ? 0 : 1;
  }
}

FeatureColumn::Values FeatureColumn::values(std::span<const Key> keys,
                                            std::span<const std::uint64_t> rows) const {
  Values found;
  std::vector<std::string_view> cells;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!is_set_[rows[i]]) continue;
    found.keys.push_back(keys[i]);
    cells.push_back(cells_[rows[i]]);
  }
  const ValueType type = type_.value_or(ValueType{});
  std::string bytes;
  found.array = Array::collect(type, cells.size(), [&](std::size_t i) {
    if (!is_inferred_ || type.is_string()) return cells[i];
    if (!parse_feature_text(cells[i], type, bytes, table_->decimal_comma()))
      fail(Errc::internal, "{} was accepted as {}, but is not.", quote(cells[i]), type.to_string());
    return std::string_view(bytes);
  });
  return found;
}

void FeatureColumn::clear() {
  cells_ = {};
  is_set_.clear();
}

std::string FeatureColumn::describe() const {
  if (!type_ || (unset_ == rows_ && !was_known_)) return "left out, as it is empty";
  std::string text = dates_ ? dates_->describe() : "feature, " + type_->to_string();
  const ArrayColumn* array = table_->array(column_);
  if (!dates_ && array != nullptr && array->time_digits)
    text += fmt::format(", in units of 1e-{} s since 1970", *array->time_digits);
  return unset_ == 0 ? text : text + ", unset in " + counted(unset_, "row");
}

}  // namespace shoal
