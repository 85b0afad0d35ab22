#include "runtime/core/text.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <fmt/format.h>
#include <kj/encoding.h>

#include <algorithm>
#include <array>
#include "runtime/core/error.hpp"
#include "runtime/core/nearest_name.hpp"

namespace shoal {

bool is_utf8(std::string_view text) {
  // With no early exit, the loop over the usual ASCII is vectorised.
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80 || !kj::encodeUtf32(kj::arrayPtr(text.data(), text.size())).hadErrors;
}

std::string printable(std::string_view text) {
  const bool valid = is_utf8(text);
  const auto byte_at = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  // U+0080 to U+009F, which terminals also obey.
  const auto starts_c1 = [&](std::size_t i) {
    return i + 1 < text.size() && byte_at(i) == 0xC2 && byte_at(i + 1) < 0xA0;
  };
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escape = absl::ascii_iscntrl(byte_at(i)) || (byte_at(i) >= 0x80 && !valid) ||
                        starts_c1(i) || (i > 0 && starts_c1(i - 1));
    shown += escape ? fmt::format("\\x{:02x}", byte_at(i)) : std::string(1, text[i]);
  }
  return shown;
}

std::string quote(std::string_view text) {
  std::size_t end = std::min<std::size_t>(text.size(), 80);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  return fmt::format("\"{}{}\"", printable(text.substr(0, end)), end < text.size() ? "..." : "");
}

std::string quote_list(const std::vector<std::string>& names) {
  constexpr std::size_t shown_max = 12;
  if (names.empty()) return "none";
  std::string list = quote(names.front());
  for (std::size_t i = 1; i < std::min(names.size(), shown_max); ++i)
    list += ", " + quote(names[i]);
  if (names.size() > shown_max) list += fmt::format(" and {} more", names.size() - shown_max);
  return list;
}

std::size_t choose(std::string_view what, std::string_view name,
                   std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(Errc::invalid_argument, "{} is one of {}, not {}.{}", what, fmt::join(names, ", "),
         quote(name), did_you_mean(name, names));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::string lowercase(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (amount >= 1024) {
    amount /= 1024;
    ++unit;
  }
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units[unit]);
}

}  // namespace shoal
