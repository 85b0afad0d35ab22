#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace shoal {

/// Reads the whole of `text` as a decimal number, "nan" and "inf" included.
[[nodiscard]] std::optional<double> parse_real(std::string_view text, bool decimal_comma = false);

/// A whole number below 2^53 in the form of NumPy's savetxt, which shows every digit of it.
[[nodiscard]] std::optional<std::int64_t> parse_saved_integer(std::string_view text);

/// Reads the whole of `text` exactly, and never rounds. It may have a plus sign, or be a float as
/// pandas or NumPy saves a whole one. "1.000" is not an integer: the point may mark thousands.
template <class Integer>
[[nodiscard]] std::optional<Integer> parse_integer(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) return std::nullopt;
  const std::string_view rest(end, text.data() + text.size());
  if (rest.empty() || rest == ".0" || rest == ".00") return value;
  const auto saved = parse_saved_integer(text);
  if (!saved || !std::in_range<Integer>(*saved)) return std::nullopt;
  return static_cast<Integer>(*saved);
}

/// Whether `text` is a whole number in plain digits that changed when it was read as `value`.
[[nodiscard]] bool is_rounded_integer(std::string_view text, double value);

/// True for "007", which as a number would be merged with "7".
[[nodiscard]] inline bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
}

/// True for a number with either decimal mark.
[[nodiscard]] bool looks_numeric(std::string_view text);

/// Such as 1.200, which with semicolons between the cells may be twelve hundred.
[[nodiscard]] bool may_mark_thousands(std::string_view field);

/// True for the ways that tools write "no value" in a column of numbers, such as "NA".
[[nodiscard]] bool means_missing(std::string_view text);

/// Removes the first word, and the spaces before it, from `text`. Empty at the end.
std::string_view take_word(std::string_view& text);
[[nodiscard]] std::uint64_t count_words(std::string_view text);

/// From a size such as "256Mi", "2G" or "1000". Throws Errc::invalid_argument.
[[nodiscard]] std::uint64_t parse_byte_size(std::string_view text);

}  // namespace shoal
