#include "apps/cli/expectations.hpp"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <algorithm>
#include <set>

#include "runtime/core/file.hpp"
#include "runtime/core/text.hpp"

namespace shoal::cli {

std::string indented(const Lines& lines) {
  std::string text = lines.empty() ? "    (nothing)\n" : "";
  for (const std::string& line : lines) text += "    " + printable(line) + "\n";
  return text;
}

void mismatch(const Lines& expected, const Lines& actual) {
  throw Mismatch{"  expected:\n" + indented(expected) + "  actual:\n" + indented(actual)};
}

Lines lines_of(const std::string& text) {
  Lines lines = absl::StrSplit(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

Lines read_lines(const std::filesystem::path& path) {
  return lines_of(File(path, O_RDONLY).read_all());
}

void check_expectations(const Step& step, const CommandResult& result,
                        const std::function<std::string(const std::string&)>& expand) {
  const Lines& output = result.output;
  Lines all = output;
  all.insert(all.end(), result.errors.begin(), result.errors.end());
  const auto has = [&](const std::string& text) {
    return std::ranges::any_of(
        all, [&](const std::string& line) { return line.find(text) != std::string::npos; });
  };
  const Lines codes = step.marked('!');
  if (codes.empty() && result.status != 0) mismatch({"success"}, all);
  for (const std::string& code : codes) {
    if (result.status == 0 || !has("[" + code + "]"))
      mismatch({"a failure with the code " + code}, all);
  }
  for (const std::string& text : step.marked('~')) {
    if (!has(expand(text))) mismatch({"a line with: " + expand(text)}, all);
  }
  if (const Lines exact = step.marked('='); !exact.empty() && exact != output)
    mismatch(exact, output);
  if (const Lines any = step.marked('&');
      !any.empty() &&
      std::multiset(any.begin(), any.end()) != std::multiset(output.begin(), output.end())) {
    mismatch(any, output);
  }
}

}  // namespace shoal::cli
