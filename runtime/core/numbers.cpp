#include "runtime/core/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

std::optional<double> parse_real(std::string_view text, bool decimal_comma) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  double value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general,
                                          decimal_comma ? ',' : '.');
  const char* const end = text.data() + text.size();
  const auto result = fast_float::from_chars_advanced(text.data(), end, value, options);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

std::optional<std::int64_t> parse_saved_integer(std::string_view text) {
  constexpr std::size_t decimals = 18;
  if (text.find("e+") != text.find('.') + 1 + decimals) return std::nullopt;
  const double value = parse_real(text).value_or(0.5);
  if (value != std::trunc(value) || std::abs(value) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

bool is_rounded_integer(std::string_view text, double value) {
  if (!(std::abs(value) >= 0x1p53)) return false;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of("+-0")));
  return text.find_first_not_of("0123456789") == std::string_view::npos &&
         text != fmt::format("{:.0f}", std::abs(value));
}

bool looks_numeric(std::string_view text) {
  // "Nan" and "Infinity" are likelier to be names.
  return text.find_first_of("0123456789") != std::string_view::npos &&
         (parse_real(text) || parse_real(text, true));
}

bool may_mark_thousands(std::string_view field) {
  field.remove_prefix(field.starts_with('-') ? 1 : 0);
  return field.size() >= 5 && field.size() <= 7 && field[0] != '0' &&
         field[field.size() - 4] == '.';
}

bool means_missing(std::string_view text) {
  static constexpr std::array<std::string_view, 11> words{
      "", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "\\N", "-"};
  return std::ranges::find(words, text) != words.end();
}

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(word.size());
  return word;
}

std::uint64_t count_words(std::string_view text) {
  std::uint64_t words = 0;
  while (!take_word(text).empty()) ++words;
  return words;
}

std::uint64_t parse_byte_size(std::string_view text) {
  const std::string lower = lowercase(text);
  std::string_view rest = lower;
  const auto drop = [&](char last) {
    const bool found = rest.ends_with(last);
    rest.remove_suffix(found ? 1 : 0);
    return found;
  };
  drop('b');
  const bool binary = drop('i');
  int power = 4;
  while (power > 0 && !drop("kmgt"[power - 1])) --power;
  drop(' ');
  const double bytes = parse_real(rest).value_or(-1) * std::pow(binary ? 1024 : 1000, power);
  if (!(bytes >= 0 && bytes < 0x1p63) || (binary && power == 0)) {
    fail(Errc::invalid_argument, "{} is not a size. Write it like 256Mi or 2G.", quote(text));
  }
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace shoal
