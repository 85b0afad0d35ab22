#include "runtime/relational/key_cells.hpp"

#include <cmath>

#include "runtime/core/date_text.hpp"
#include "runtime/relational/open_table.hpp"
#include "runtime/tables/array_rows.hpp"

namespace shoal {
namespace {

std::optional<Key> parse_integer_key(std::string_view text) {
  if (const auto value = parse_integer<std::int64_t>(text)) return static_cast<Key>(*value);
  return parse_integer<std::uint64_t>(text);
}

/// pandas turns integers with gaps into floats.
std::optional<std::int64_t> whole_float(const Table& table, std::size_t column, DType dtype) {
  const double value = table.real(column).value_or(NAN);
  if (std::isnan(value)) return std::nullopt;
  const double exact_max = dtype == DType::float64   ? 0x1p53
                           : dtype == DType::float32 ? 0x1p24
                                                     : 256;
  if (value != std::floor(value) || std::abs(value) >= exact_max) {
    table.refuse(column, Errc::bad_id,
                 "is a float that is not whole, or may have been rounded, but this column holds "
                 "keys. Read it as integers, such as pandas' Int64, or as strings.");
  }
  return static_cast<std::int64_t>(value);
}

std::string date_as_id(const Instant& date) {
  return format_date(absl::Seconds(date.seconds) + absl::Nanoseconds(date.nanoseconds));
}

}  // namespace

std::optional<Instant> exact_date(const Table& table, std::size_t column, DateParser& parser) {
  const ArrayColumn* array = table.array(column);
  if (array == nullptr || !array->time_digits) {
    const std::string_view cell = table.cell(column);
    const bool may_be_iso = cell.size() >= 10 && cell[4] == '-' && cell[7] == '-';
    return may_be_iso ? parser.parse(cell) : std::nullopt;
  }
  if (is_missing(*array, table.array_row())) return std::nullopt;
  const Decimal exact{array->values.bytes.as<std::int64_t>()[table.array_row()],
                      -*array->time_digits};
  Instant date{count_time(exact, 0, Rounding::down).value_or(TimeCount{}).value};
  Int128 nanoseconds = exact.digits;
  for (int digits = -exact.exponent; digits < 9; ++digits) nanoseconds *= 10;
  date.nanoseconds = static_cast<std::int64_t>(nanoseconds - date.exact().digits);
  return date;
}

KeyCells::KeyCells(const Table& table, std::vector<std::size_t> columns)
    : table_(&table), columns_(std::move(columns)) {
  for (const std::size_t column : columns_) {
    const ArrayColumn* array = table.array(column);
    if (array != nullptr && !array->values.type.shape.empty()) {
      fail(Errc::type_mismatch, "{}: column {} holds lists, so it cannot be a key or a link.",
           table.name(), quote(table.name_of(column)));
    }
  }
}

std::optional<std::string_view> KeyCells::part(std::size_t number) {
  const std::size_t column = columns_[number];
  const ArrayColumn* array = table_->array(column);
  if (array != nullptr && array->values.type.dtype <= DType::float64) {
    const auto whole = whole_float(*table_, column, array->values.type.dtype);
    if (!whole) return std::nullopt;
    return part_ = std::to_string(*whole);
  }
  std::string_view cell = table_->cell(column);
  // "NA" and "None" may be keys, but these are how databases write none into a file.
  if (cell.empty() || (array == nullptr && (cell == "\\N" || cell == "NULL"))) return std::nullopt;
  const bool may_be_date = array == nullptr || array->time_digits || cell.size() >= 10;
  if (const auto date = may_be_date ? exact_date(*table_, column, dates_) : std::nullopt)
    return part_ = date_as_id(*date);
  // As pandas saves one column of a key that has gaps.
  if (array == nullptr && columns_.size() > 1 && cell.ends_with(".0") && parse_integer_key(cell))
    cell.remove_suffix(2);
  return cell;
}

std::optional<std::string_view> KeyCells::text() {
  if (columns_.size() == 1) return part(0);
  joined_.clear();
  for (std::size_t number = 0; number < columns_.size(); ++number) {
    const auto cell = part(number);
    if (!cell) return std::nullopt;
    if (number > 0) joined_ += ',';
    for (const char c : *cell) {
      if (c == ',' || c == '\\') joined_ += '\\';
      joined_ += c;
    }
  }
  return joined_;
}

std::optional<Key> KeyCells::integer(IdKind kind, const std::string& parent) {
  const ArrayColumn* array = table_->array(columns_[0]);
  if (array != nullptr && columns_.size() == 1 && !array->time_digits &&
      array->values.type.dtype == DType::int64) {
    const std::size_t row = table_->array_row();
    if (is_missing(*array, row)) return std::nullopt;
    return array->values.bytes.as<Key>()[row];
  }
  const auto id = text();
  if (!id || means_missing(*id)) return std::nullopt;
  const auto key = parse_integer_key(*id);
  if (!key || (has_leading_zero(*id) && table_->options().ids.empty())) {
    table_->refuse(columns_[0], Errc::bad_id,
                   fmt::format("is not a key of table {}, whose keys are {}. Mend or empty it.",
                               quote(parent), name_of(kind)));
  }
  return key;
}

std::optional<Key> ParentKeys::add(KeyCells& cells) {
  std::optional<Key> key;
  if (kind_ && kind_ != IdKind::string) {
    key = cells.integer(*kind_, parent_);
  } else {
    const auto id = cells.text();
    if (id) key = key_of(*id);
    if (!kind_) {
      const auto integer = id ? parse_integer_key(*id) : std::nullopt;
      is_integer_.push_back(integer.has_value());
      integers_.push_back(integer.value_or(0));
    }
  }
  is_null_.push_back(!key);
  keys_.push_back(key.value_or(0));
  return key;
}

}  // namespace shoal
