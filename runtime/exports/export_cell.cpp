#include "runtime/exports/export_cell.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include "runtime/core/numbers.hpp"
#include "runtime/formats/feature_text.hpp"

namespace shoal {
namespace {

bool needs_escapes(std::string_view text) {
  const auto is_control = [](unsigned char c) { return absl::ascii_iscntrl(c) && c != '\n'; };
  const std::size_t first = text.find_first_not_of(" \n");
  // In a quoted cell, a backslash before a quote could be Spark's way to write the quote.
  return first == std::string_view::npos || std::ranges::any_of(text, is_control) ||
         std::string_view("=+-@'").find(text[first]) != std::string_view::npos ||
         text.find("\\\"") != std::string_view::npos || text.ends_with('\\');
}

std::string escaped(const std::string& text) {
  return "'" + absl::StrReplaceAll(absl::Utf8SafeCEscape(text),
                                   {{"\"", "042"}, {"\\\\", "\\134"}, {"\\'", "'"}});
}

}  // namespace

bool runs_as_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.starts_with('=') ||
         (text.find_first_of("+-@") == 0 && text.find_first_of("(|!") != std::string_view::npos);
}

std::string csv_cell(const std::string& text) {
  const bool plain = text.find_first_of(",\"\r\n") == std::string::npos &&
                     absl::StripAsciiWhitespace(text).size() == text.size();
  return plain ? text : "\"" + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + "\"";
}

std::string export_cell(std::string_view bytes, const ValueType& type) {
  std::string text = format_feature_text(bytes, type);
  if (type.is_string()) return csv_cell(needs_escapes(text) ? escaped(text) : text);
  if (!text.empty() && (text[0] != '-' || looks_numeric(text))) return text;
  return type.shape.empty() ? escaped(text) : "[" + text + "]";
}

bool parse_export_cell(std::string_view cell, const ValueType& type, std::string& bytes) {
  std::string text;
  if (cell.starts_with('\'')) {
    if (!absl::CUnescape({cell.data() + 1, cell.size() - 1}, &text)) return false;
    cell = text;
  }
  if (!type.shape.empty() && cell.starts_with('[') && cell.ends_with(']'))
    cell = cell.substr(1, cell.size() - 2);
  return (!type.is_string() || is_utf8(cell)) && parse_feature_text(cell, type, bytes);
}

}  // namespace shoal
