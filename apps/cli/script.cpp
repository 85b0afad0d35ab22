#include "apps/cli/script.hpp"

#include <fcntl.h>
#include <algorithm>
#include <optional>
#include <sstream>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/text.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view blanks = " \t";

/// As a shell splits them, with either kind of quote and no escapes. Nothing if a quote is left
/// open.
std::optional<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  char quote_mark = 0;
  bool in_word = false;
  for (const char c : line) {
    if (quote_mark == 0 && blanks.find(c) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!in_word && c == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote_mark == 0 ? c == '"' || c == '\'' : c == quote_mark) {
      quote_mark = quote_mark == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return quote_mark == 0 ? std::optional(words) : std::nullopt;
}

}  // namespace

std::vector<std::string> Step::marked(char mark) const {
  std::vector<std::string> texts;
  for (const Clause& clause : clauses) {
    if (clause.mark == mark) texts.push_back(clause.text);
  }
  return texts;
}

std::vector<Step> read_script(const std::filesystem::path& path) {
  constexpr std::string_view marks = "=&~!|";
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string whole = File(path, O_RDONLY).read_all();
  if (whole.starts_with(byte_order_mark)) whole.erase(0, byte_order_mark.size());
  std::istringstream lines(whole);
  std::vector<Step> steps;
  std::size_t number = 0;
  const auto refuse = [&](std::string_view cause) {
    fail(Errc::bad_format, "{}:{}: {}", printable(path.string()), number, cause);
  };
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.ends_with('\r')) line.pop_back();
    if (!is_utf8(line) || line.find_first_of(std::string("\r\0", 2)) != std::string::npos) {
      refuse("This is not a line of UTF-8 text. Save the file as that, with LF or CRLF line ends.");
    }
    line.erase(0, line.find_first_not_of(blanks));
    if (line.empty() || line[0] == '#') continue;
    if (marks.find(line[0]) != std::string_view::npos) {
      if (steps.empty()) refuse("This line needs a command above it.");
      if (line.size() > 1 && line[1] != ' ')
        refuse("Put one space after the mark that starts the line.");
      steps.back().clauses.push_back({line[0], line.substr(std::min<std::size_t>(2, line.size()))});
      continue;
    }
    auto words = split_words(line).value_or(std::vector<std::string>());
    if (!words.empty() && words[0] == "shoal") words.erase(words.begin());
    if (words.empty()) refuse("A quote is not closed, or the line has no verb.");
    steps.push_back({number, line, std::move(words)});
  }
  if (steps.empty()) fail(Errc::bad_format, "{} has no commands.", printable(path.string()));
  return steps;
}

}  // namespace shoal::cli
