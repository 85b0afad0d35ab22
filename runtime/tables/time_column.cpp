#include "runtime/tables/time_column.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/tables/array_rows.hpp"

namespace shoal {
namespace {

constexpr std::array time_words{"time", "date", "created", "updated", "epoch"};
constexpr std::array all_orders{DateOrder::dmy, DateOrder::mdy, DateOrder::ymd};

std::optional<Decimal> parse_decimal(std::string_view text, char point) {
  constexpr std::size_t digits_max = 36;
  if (!looks_numeric(text) || !parse_real(text, point == ',')) return std::nullopt;
  const std::string_view body = text.substr(0, text.find_first_of("eE"));
  const auto exponent =
      body.size() == text.size() ? 0 : parse_integer<std::int16_t>(text.substr(body.size() + 1));
  if (!exponent || body.size() > digits_max) return std::nullopt;
  Decimal number{0, *exponent};
  for (const char c : body) {
    if (c >= '0' && c <= '9') number.digits = 10 * number.digits + (c - '0');
  }
  if (const std::size_t at = body.find(point); at != std::string_view::npos)
    number.exponent -= static_cast<int>(body.size() - at - 1);
  // A spreadsheet shows a long number as 1.44571E+12, and saves it so.
  if (number.exponent > 0 && text.find("E+") != std::string_view::npos) return std::nullopt;
  if (body.starts_with('-')) number.digits = -number.digits;
  return number;
}

int scale_digits_of(const std::string& scale) {
  for (int digits = 0; digits <= time_digits_max; ++digits) {
    if (scale.empty() || scale == "1" + std::string(digits, '0')) return digits;
  }
  fail(Errc::invalid_argument, "--time-scale takes 1, 10, 100 and so on to 1000000000, not {}.",
       quote(scale));
}

std::optional<int> array_digits(const Table& table, std::size_t column) {
  const ArrayColumn* array = table.array(column);
  return array != nullptr && array->values.type.shape.empty() ? array->time_digits : std::nullopt;
}

}  // namespace

bool is_typed_as_dates(const Table& table, std::size_t column) {
  return array_digits(table, column) || table.heading(column).is_date;
}

bool looks_like_date(std::string_view text) {
  // Making the parsers is slow, and a wide table asks for each column.
  if (looks_numeric(text) || text.find_first_of("0123456789") == std::string_view::npos)
    return false;
  return std::ranges::any_of(
      all_orders, [&](DateOrder order) { return DateParser(order).parse(text).has_value(); });
}

bool look_like_times(const std::string& name, std::span<const std::string> cells) {
  const std::string lower = lowercase(name);
  const auto is_in_name = [&](const char* word) { return lower.find(word) != std::string::npos; };
  const bool suits_time = lower.ends_with("_at") || lower.ends_with("_on") ||
                          lower.ends_with("_ts") || name.ends_with("At") || lower == "ts" ||
                          std::ranges::any_of(time_words, is_in_name);
  constexpr int cells_max = 8;
  int seen = 0;
  int times = 0;
  for (const std::string& cell : cells) {
    // Databases write no date as 0 or 0000-00-00.
    if (means_missing(cell) || cell.find_first_not_of("0-: ") == std::string::npos) continue;
    const double number = parse_real(cell).value_or(0);
    const bool is_count = suits_time && std::abs(number) < 0x1p63 &&
                          likely_time_digits(static_cast<std::int64_t>(number));
    times += is_count || looks_like_date(cell) ? 1 : 0;
    if (++seen == cells_max) break;
  }
  return 2 * times > seen;
}

bool may_hold_times(const Table& table, std::size_t column) {
  std::vector<std::string> cells;
  for (const SampleRow& row : table.layout().sample) cells.push_back(row.cells[column]);
  return is_typed_as_dates(table, column) || look_like_times(table.name_of(column), cells);
}

TimeColumn::TimeColumn(const Table& table, std::size_t column, Use use, WriteBuilder& write)
    : table_(table),
      column_(column),
      use_(use),
      scale_digits_(scale_digits_of(table.options().time_scale)),
      remedy_(use == Use::edge_time
                  ? "pass --time none to keep this column as a feature"
                  : fmt::format("pass --declare {}=string", printable(table.name_of(column)))) {
  if (const std::string& order = table.options().dates; !order.empty())
    order_ = static_cast<DateOrder>(choose("--dates", order, date_order_names));
  if (!array_digits(table, column)) choose_dates();
  are_dates_ = dates_ || array_digits(table, column);
  if (are_dates_) {
    const TimeUnit& unit = write.schema().time_unit;
    const auto asked =
        table.options().time_scale.empty() ? std::nullopt : std::optional(scale_digits_);
    was_unit_fixed_ = unit.digits.has_value();
    try {
      scale_digits_ = use == Use::edge_time ? unit.for_edges(asked) : unit.for_feature(asked);
    } catch (const Error& error) {
      fail(error.code(), "{}, column {}: {}", table.name(), column + 1, error.what());
    }
    write.declare_time_unit(scale_digits_, use == Use::edge_time);
  }
  const std::string& zone = table.heading(column).timezone;
  if (dates_ && !zone.empty() && !dates_->set_zone(zone)) {
    fail(Errc::bad_format,
         "{}, column {}: the header's time zone, {}, is not known here. Write it like +02:00 or "
         "Europe/Oslo; names need the system's tzdata package.",
         table.name(), column + 1, quote(zone));
  }
  if (use != Use::edge_time) return;
  if (table.options().time_scale.empty()) refuse_collapse();
  const auto& rows = table.layout().sample;
  const auto first = are_dates_ || rows.empty() ? std::nullopt : parse(rows[0].cells[column]);
  if (first && likely_time_digits(first->value)) write.expect_time(first->value);
}

void TimeColumn::choose_dates() {
  const auto& rows = table_.layout().sample;
  const auto first = std::ranges::find_if(
      rows, [&](const SampleRow& row) { return !means_missing(row.cells[column_]); });
  if (first == rows.end() || looks_numeric(first->cells[column_])) {
    const bool spells_dates = first != rows.end() && order_ == DateOrder::ymd &&
                              DateParser().parse(first->cells[column_]);
    if (use_ != Use::edge_time || table_.heading(column_).is_date || spells_dates)
      dates_.emplace(order_);
    return;
  }
  if (dates_.emplace(order_).parse(first->cells[column_]) || order_) return;

  // The order that reads furthest. A row that none reads is an error of its own.
  std::vector<std::ptrdiff_t> reach;
  for (const DateOrder order : all_orders) {
    DateParser parser(order);
    const auto reads = [&](const SampleRow& row) {
      return means_missing(row.cells[column_]) || parser.parse(row.cells[column_]);
    };
    reach.push_back(std::find_if_not(first, rows.end(), reads) - first);
  }
  const auto furthest = std::ranges::max_element(reach);
  if (*furthest == 0) return;
  if (std::ranges::count(reach, *furthest) > 1) {
    fail(Errc::ambiguous_input,
         "{}, column {}: in dates such as {}, the day could be taken for the month or the year. "
         "Pass --dates dmy, --dates mdy or --dates ymd.",
         table_.place_of(*first), column_ + 1, quote(first->cells[column_]));
  }
  order_ = all_orders.at(furthest - reach.begin());
  dates_.emplace(order_);
}

void TimeColumn::refuse_collapse() {
  constexpr std::size_t distinct_min = 20;
  std::set<std::string_view> written;
  std::set<std::int64_t> whole;
  int digits_lost = 0;
  for (const SampleRow& row : table_.layout().sample) {
    const auto time = parse(row.cells[column_]);
    if (!time) continue;
    written.insert(row.cells[column_]);
    whole.insert(time->value);
    digits_lost = std::max(digits_lost, time->digits_lost);
  }
  if (digits_lost == 0 || written.size() < distinct_min || 2 * whole.size() >= written.size())
    return;
  fail(Errc::ambiguous_input,
       "{}, column {}: times are stored as whole numbers, and most of these differ only in their "
       "fractions. Either {} to keep those, or pass --time-scale 1{} to round them.",
       table_.name(), column_ + 1, finer_scale(digits_lost), std::string(scale_digits_, '0'));
}

std::optional<TimeCount> TimeColumn::count(Decimal number) const {
  return count_time(number, scale_digits_,
                    use_ == Use::node_feature ? Rounding::down : Rounding::up);
}

std::optional<TimeCount> TimeColumn::parse(std::string_view text) {
  if (dates_) {
    const auto instant = dates_->parse(text);
    return instant ? count(instant->exact()) : std::nullopt;
  }
  const auto number = parse_decimal(text, table_.decimal_comma() ? ',' : '.');
  return number ? count(*number) : std::nullopt;
}

std::optional<TimeCount> TimeColumn::parse_current() {
  const ArrayColumn* array = table_.array(column_);
  // The usual cases need no text: a date in an array, and a whole number.
  if (are_dates_ && array != nullptr && array->time_digits &&
      !is_missing(*array, table_.array_row()))
    return count(
        {array->values.bytes.as<std::int64_t>()[table_.array_row()], -*array->time_digits});
  const std::string_view text = table_.cell(column_);
  if (const auto whole = is_plain() ? parse_integer<std::int64_t>(text) : std::nullopt)
    return TimeCount{*whole, 0};
  const auto time = parse(text);
  if (time || use_ == Use::edge_time || is_typed_as_dates(table_, column_)) return time;
  // A small number in a text is likelier to be a spreadsheet's count of days.
  constexpr std::int64_t small = 1'000'000;
  const auto given = parse_integer<std::int64_t>(text);
  if (!given || (array == nullptr && *given > 0 && *given < small)) return std::nullopt;
  try {
    check_time_count(*given, scale_digits_);
  } catch (const Error& error) {
    table_.refuse(column_, error.code(), fmt::format("is not a date. {}", error.what()));
  }
  return TimeCount{*given, 0};
}

bool TimeColumn::is_empty() const {
  const ArrayColumn* array = table_.array(column_);
  return array != nullptr && array->time_digits ? is_missing(*array, table_.array_row())
                                                : means_missing(table_.cell(column_));
}

std::int64_t TimeColumn::read() {
  if (const auto time = parse_current()) {
    rounded_ += time->digits_lost > 0 ? 1 : 0;
    digits_lost_ = std::max(digits_lost_, time->digits_lost);
    return time->value;
  }
  const std::string_view text = table_.cell(column_);
  const bool has_other_mark = looks_numeric(text) && !parse_real(text, table_.decimal_comma());
  const std::string cause =
      means_missing(text) ? "is no time. Give every edge one"
      : dates_ && order_  ? fmt::format("is not a date in the order {}. Mend it or change --dates",
                                        date_order_names.at(static_cast<std::size_t>(*order_)))
      : dates_            ? "is not a date such as 2024-01-31T12:00:00Z. Mend it"
      : has_other_mark    ? fmt::format("has another decimal mark. Pass --decimal {}",
                                     table_.decimal_comma() ? '.' : ',')
      : looks_numeric(text) ? "is too large for int64, or has lost digits. Save it in full"
                            : "is not a number, as the first time is. Mend it";
  table_.refuse(column_, Errc::bad_number, fmt::format("{} (or {}).", cause, remedy_));
}

std::string TimeColumn::finer_scale(int digits_lost) const {
  const int digits = std::min(scale_digits_ + digits_lost, std::max(scale_digits_ + 1, 6));
  return fmt::format("load {}with --time-scale 1{}", was_unit_fixed_ ? "a new graph " : "",
                     std::string(std::min(digits, time_digits_max), '0'));
}

std::string TimeColumn::describe() const {
  std::string text = use_ == Use::edge_time ? "time" : "feature, date";
  if (are_dates_) text += fmt::format(", as {} since 1970 in UTC", time_unit_name(scale_digits_));
  if (dates_ && order_)
    text += fmt::format(", from dates in the order {}",
                        date_order_names.at(static_cast<std::size_t>(*order_)));
  if (!are_dates_ && scale_digits_ > 0) text += ", multiplied by " + table_.options().time_scale;
  return text;
}

std::string TimeColumn::warning() const {
  if (rounded_ == 0 || !table_.options().time_scale.empty()) return "";
  return fmt::format(
      "{}, column {}: fractions were rounded {} in {}, as times are stored as whole numbers. To "
      "keep them, {}, and sample in that unit.",
      table_.name(), column_ + 1, use_ == Use::node_feature ? "down" : "up",
      counted(rounded_, "time"), finer_scale(digits_lost_));
}

}  // namespace shoal
