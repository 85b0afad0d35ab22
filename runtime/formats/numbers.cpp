#include "runtime/formats/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>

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

bool looks_numeric(std::string_view text) {
  // "Nan" and "Infinity" are likelier to be names.
  return text.find_first_of("0123456789") != std::string_view::npos &&
         (parse_real(text) || parse_real(text, true));
}

bool means_missing(std::string_view text) {
  static constexpr std::array<std::string_view, 11> words{
      "", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "\\N", "-"};
  return std::ranges::find(words, text) != words.end();
}

}  // namespace shoal
