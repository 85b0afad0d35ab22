#include "runtime/formats/feature_column.hpp"

#include <array>

namespace shoal {
namespace {

std::optional<bool> parse_boolean(std::string_view cell) {
  if (cell == "true" || cell == "True" || cell == "TRUE") return true;
  if (cell == "false" || cell == "False" || cell == "FALSE") return false;
  return std::nullopt;
}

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
  if (const auto feature = existing.find(name_)) dtype_ = existing.items[*feature].type.dtype;
}

bool FeatureColumn::is_unset(std::string_view cell, DType dtype) {
  return dtype == DType::string ? cell.empty() : means_missing(cell);
}

bool FeatureColumn::parse(std::string_view cell, DType dtype, std::byte* element) const {
  if (const auto flag = parse_boolean(cell); flag && dtype == DType::boolean) {
    return store_number(std::int64_t{*flag}, dtype, element);
  }
  if (dtype > DType::float64) {
    const auto integer = parse_integer<std::int64_t>(cell);
    return integer && store_number(*integer, dtype, element);
  }
  const auto real = parse_real(cell, table_->decimal_comma());
  return real && store_number(*real, dtype, element);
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
  if (!real && first_text_line_ == 0) {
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
  if (means_missing(cell) || dtype_ == DType::string) return;
  std::array<std::byte, sizeof(double)> element{};
  if (!dtype_) {
    narrow_choices(cell);
  } else if (!parse(cell, *dtype_, element.data())) {
    table_->refuse(column_, Errc::bad_number,
                   fmt::format("does not fit feature {}, which holds {}. Mend it, or rename the "
                               "column.",
                               quote(name_), name_of(*dtype_)));
  }
}

void FeatureColumn::finish() {
  if (dtype_) return;
  if (!all_reals_ && all_numeric_ && table_->options().decimal.empty()) {
    fail(Errc::ambiguous_input,
         "{}:{}, column {}: {} may be a number with a decimal comma. Pass --decimal , if so, or "
         "--decimal . to keep the column as text.",
         table_->file(), first_text_line_, column_ + 1, quote(first_text_));
  }
  dtype_ = values_ == 0    ? DType::string
           : all_integers_ ? DType::int64
           : all_reals_    ? DType::float64
           : all_booleans_ ? DType::boolean
                           : DType::string;
}

FeatureColumn::Values FeatureColumn::values(std::span<const Key> keys,
                                            std::span<const std::uint64_t> rows) const {
  const DType dtype = dtype_.value_or(DType::string);
  Values found;
  std::vector<std::string_view> cells;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (is_unset(cells_[rows[i]], dtype)) continue;
    found.keys.push_back(keys[i]);
    cells.push_back(cells_[rows[i]]);
  }
  std::array<std::byte, sizeof(double)> element{};
  found.array = Array::collect({dtype}, cells.size(), [&](std::size_t i) {
    if (dtype == DType::string) return cells[i];
    if (!parse(cells[i], dtype, element.data())) {
      fail(Errc::internal, "{} was accepted as {}, but is not.", quote(cells[i]), name_of(dtype));
    }
    return std::string_view(reinterpret_cast<const char*>(element.data()), size_of(dtype));
  });
  return found;
}

std::string FeatureColumn::describe() const {
  const DType dtype = dtype_.value_or(DType::string);
  std::string text = fmt::format("{} as {}", quote(name_), name_of(dtype));
  if (dtype == DType::string && 2 * numbers_ > values_) {
    text += fmt::format(" (because line {} has {})", first_text_line_, quote(first_text_));
  }
  return text;
}

}  // namespace shoal
