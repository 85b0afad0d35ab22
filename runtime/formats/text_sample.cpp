#include "runtime/formats/text_sample.hpp"

#include <algorithm>
#include <map>

#include "runtime/core/numbers.hpp"

namespace shoal {

std::size_t filled_width(const SampleRow& row) {
  std::size_t width = row.cells.size();
  while (width > 0 && row.cells[width - 1].empty()) --width;
  return width;
}

bool is_number(const SampleRow& row, std::size_t column) {
  return column < row.cells.size() && looks_numeric(row.cells[column]);
}

SampleRows split_sample(Input& input, const Dialect& dialect) {
  using enum RecordSplitter::Outcome;
  SampleRows rows;
  for (std::size_t bytes = sample_bytes; rows.size() < 2 && bytes <= 2 * line_bytes_max;
       bytes *= 2) {
    rows.clear();
    std::string_view text = input.peek(bytes);
    const bool is_last = text.size() < bytes;
    text = text.substr(0, bytes);
    RecordSplitter splitter(dialect);
    auto outcome = record;
    for (std::uint64_t line = 1; !text.empty() && rows.size() < sample_rows_max;
         line += splitter.lines()) {
      outcome = splitter.split(text, is_last);
      if (outcome != record && outcome != comment) break;
      SampleRow row{line, {splitter.cells().begin(), splitter.cells().end()}};
      if (outcome == record && filled_width(row) > 0) rows.push_back(std::move(row));
    }
    if (is_last || outcome == bad_quote || outcome == too_many_cells) break;
  }
  return rows;
}

std::pair<std::size_t, std::size_t> usual_width(const SampleRows& rows) {
  std::map<std::size_t, std::size_t> counts;
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (const SampleRow& row : rows) {
    const std::size_t count = ++counts[row.cells.size()];
    if (count >= best.second) best = {row.cells.size(), count};
  }
  return best;
}

char detect_separator(Input& input, Dialect dialect, const RowHints& hints) {
  char best = ',';
  std::tuple<bool, bool, std::size_t> best_score{false, false, 0};
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    dialect.separator = separator;
    SampleRows rows = split_sample(input, dialect);
    if (hints.is_ignored) std::erase_if(rows, hints.is_ignored);
    const auto [width, alike] = usual_width(rows);
    if (width < 2) continue;
    const auto numeric = std::ranges::count_if(rows, [](const SampleRow& row) {
      return row.cells.size() > 1 && is_number(row, 0) &&
             (is_number(row, 1) || row.cells[1].empty());
    });
    const bool has_numbers = 2 * static_cast<std::size_t>(numeric) >= rows.size();
    // Text has spaces in it anyway, so they need more than a known word or a better count to win.
    const bool has_header = separator != ' ' && rows[0].cells.size() == width && hints.is_header &&
                            hints.is_header(rows[0]);
    if (separator == ' ' && !has_numbers && 2 * std::get<2>(best_score) >= alike) continue;
    if (const std::tuple score{has_header, has_numbers, alike}; score > best_score)
      std::tie(best, best_score) = std::pair(separator, score);
  }
  return best;
}

}  // namespace shoal
