#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace shoal {

/// Reads the whole of `text` as a decimal number, "nan" and "inf" included.
[[nodiscard]] std::optional<double> parse_real(std::string_view text, bool decimal_comma = false);

/// Reads the whole of `text` exactly, never through floating point. It may have a plus sign, or
/// end in ".0" as it does when pandas has saved it from a float column.
template <class Integer>
[[nodiscard]] std::optional<Integer> parse_integer(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  if (text.empty() ||
      (text[0] == '.' && text.find_first_not_of('0', 1) == std::string_view::npos)) {
    return value;
  }
  return std::nullopt;
}

/// True for "007", which as a number would be merged with "7".
[[nodiscard]] inline bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
}

/// True for a number with either decimal mark.
[[nodiscard]] bool looks_numeric(std::string_view text);

/// True for the ways that tools write "no value" in a column of numbers, such as "NA".
[[nodiscard]] bool means_missing(std::string_view text);

}  // namespace shoal
