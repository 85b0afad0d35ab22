#include "runtime/tables/layout.hpp"

#include <algorithm>
#include <set>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/heading.hpp"

namespace shoal {
namespace {

constexpr std::size_t title_rows_max = 20;

bool starts_with_number(const SampleRow& row) {
  const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
  return looks_numeric(*first);
}

char separator_named(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return ' ';
  if (name.size() != 1 || name.find_first_of("\"\r\n") == 0) {
    fail(Errc::invalid_argument, "--separator takes one character, tab or space, not {}.",
         quote(name));
  }
  return name[0];
}

bool is_known_header(const SampleRow& row, TableKind kind, const LoadOptions& options) {
  const auto has = [&](Role role) {
    return std::ranges::any_of(row.cells, [&](const auto& cell) { return names_role(cell, role); });
  };
  for (const std::string* name : {&options.src, &options.dst, &options.weight, &options.time,
                                  &options.relation, &options.id, &options.label}) {
    if (name->empty() || *name == "none" || looks_numeric(*name)) continue;
    if (std::ranges::count(row.cells, lowercase(*name), lowercase) > 0) return true;
  }
  // pandas names the columns of an array by number, and its index not at all.
  if (row.line == 1 && row.cells.size() > 2 && row.cells[0].empty() &&
      counts_from_zero(std::span(row.cells).subspan(1, 2))) {
    return true;
  }
  return kind == TableKind::nodes ? has(Role::id) : has(Role::source) && has(Role::destination);
}

bool recurs_in(const SampleRow& first, std::span<const SampleRow> others) {
  std::set<std::string_view> names(first.cells.begin(), first.cells.end());
  names.erase("");
  return std::ranges::any_of(others, [&](const SampleRow& row) {
    return row.cells != first.cells && std::ranges::any_of(row.cells, [&](const std::string& cell) {
             return names.contains(cell);
           });
  });
}

bool is_text_above_numbers(const SampleRow& first, std::span<const SampleRow> below) {
  std::vector<std::size_t> numbers(first.cells.size());
  for (const SampleRow& row : below) {
    for (std::size_t column = 0; column < std::min(numbers.size(), row.cells.size()); ++column)
      numbers[column] += is_number(row, column) ? 1 : 0;
  }
  for (std::size_t column = 0; column < numbers.size(); ++column) {
    if (2 * numbers[column] > below.size() && !means_missing(first.cells[column])) return true;
  }
  return false;
}

/// Judges a first row with no known names by the rows below it.
bool is_header(const Input& input, std::span<const SampleRow> rows) {
  const SampleRow& first = rows.front();
  const auto below = rows.subspan(1);
  if (std::ranges::any_of(first.cells, looks_numeric) || recurs_in(first, below)) return false;
  if (is_text_above_numbers(first, below)) return true;
  fail(
      Errc::ambiguous_input,
      "{}:{}: this row, starting with {}, could be a header or data. Pass --header or --no-header.",
      input.name(), first.line, quote(first.cells[0]));
}

/// Whether the cells of a comment are names for the columns of `first`, and not prose or a row that
/// was commented out.
bool looks_like_names(const SampleRow& comment, const SampleRow& first, char separator,
                      std::string_view text) {
  const auto some_cell_has = [&](char c) {
    return std::ranges::any_of(comment.cells,
                               [&](const auto& cell) { return cell.find(c) != std::string::npos; });
  };
  const bool is_prose = separator == ' '
                            ? !some_cell_has('_')
                            : separator != '\t' && some_cell_has(' ') &&
                                  text.find(std::string{separator, ' '}) != std::string_view::npos;
  return !is_prose && comment.cells.size() > 2 && starts_with_number(first) &&
         std::ranges::none_of(comment.cells, [](const std::string& cell) {
           return cell.empty() || looks_numeric(cell) ||
                  cell.find_first_of(":=#") != std::string::npos;
         });
}

/// The header in a comment just above the first row, as NumPy's savetxt writes it; or nothing.
std::vector<std::string> commented_header(Input& input, const SampleRow& first,
                                          const Dialect& dialect, TableKind kind,
                                          const LoadOptions& options) {
  std::string_view text = input.peek(sample_bytes);
  RecordSplitter lines(dialect);
  for (std::uint64_t line = 1; line < first.line; line += lines.lines()) lines.split(text, true);
  if (first.line == 1 || lines.cells().size() != 1 || lines.cells()[0].empty()) return {};
  std::string_view names = lines.cells()[0].substr(1);
  RecordSplitter splitter({dialect.separator, ""});
  splitter.split(names, true);
  SampleRow header{first.line - 1, {splitter.cells().begin(), splitter.cells().end()}};
  const bool is_promised = options.header == true && starts_with_number(first);
  if (header.cells.size() != first.cells.size() ||
      !(is_promised || is_known_header(header, kind, options) ||
        looks_like_names(header, first, dialect.separator, lines.cells()[0])))
    return {};
  return std::move(header.cells);
}

std::vector<std::string> leading_comments(Input& input, const Dialect& dialect) {
  constexpr std::size_t lines_max = 8;
  std::string_view text = input.peek(4096).substr(0, 4096);
  RecordSplitter lines(dialect);
  std::vector<std::string> comments;
  while (comments.size() < lines_max &&
         lines.split(text, false) == RecordSplitter::Outcome::comment)
    comments.emplace_back(lines.cells()[0]);
  return comments;
}

/// Sets the header and the count of title rows.
void find_header(const Input& input, const SampleRows& rows, TableKind kind,
                 const LoadOptions& options, Layout& layout) {
  const std::size_t width = usual_width(rows).first;
  const std::size_t searched = std::min(rows.size(), title_rows_max);
  for (std::size_t i = 0; i < searched && options.header.value_or(true); ++i) {
    const bool fits = filled_width(rows[i]) > 1 || width == 1 || i + 1 == rows.size();
    if (fits && (i == 0 || !starts_with_number(rows[i])) &&
        is_known_header(rows[i], kind, options)) {
      layout.header = rows[i].cells;
      layout.title_rows = i;
      return;
    }
    // A row as wide as the data may be data. It can be a title only above rows of numbers.
    if (filled_width(rows[i]) == width &&
        (starts_with_number(rows[i]) || !starts_with_number(rows.back())))
      break;
  }
  const auto may_be_title = [&](const SampleRow& row) {
    const bool misfit = row.cells.size() != width || (width > 1 && filled_width(row) == 1);
    return misfit && filled_width(row) != width && !starts_with_number(row);
  };
  std::size_t first = 0;
  while (first + 1 < searched && may_be_title(rows[first])) ++first;
  if (first > 0 && options.header != false && starts_with_number(rows[first])) {
    const SampleRow& above = rows[first - 1];
    const bool may_be_names = filled_width(above) > 1 && above.line + 1 == rows[first].line &&
                              (layout.dialect.separator != ' ' || above.cells.size() + 1 == width);
    if (may_be_names || options.header) {
      fail(
          Errc::ambiguous_input,
          "{}:{}: this row has {}, and those below it have {}. If it is a title, pass --no-header; "
          "if it is the header, give every column a name.",
          input.name(), above.line, counted(filled_width(above), "cell"), width);
    }
  }
  if (options.header ? *options.header : is_header(input, std::span(rows).subspan(first))) {
    layout.header = rows[first].cells;
  }
  // Above rows of text with no header, a misfit is as likely a broken row as a title.
  if (!layout.header.empty() || starts_with_number(rows[first])) layout.title_rows = first;
}

void keep_sample(SampleRows rows, Layout& layout) {
  for (SampleRow& row : rows) {
    if (row.line < layout.first_line) continue;
    const bool is_short = row.cells.size() < layout.width;
    row.cells.resize(layout.width);
    layout.sample.push_back(std::move(row));
    if (is_short) break;  // The real read will stop there.
  }
}

}  // namespace

Layout detect_layout(Input& input, TableKind kind, const LoadOptions& options) {
  Layout layout;
  layout.is_sheet = input.is_sheet();
  layout.dialect.comments = options.comments.value_or(layout.dialect.comments);
  layout.dialect.has_quotes = options.quotes.value_or(true);
  const auto names_columns = [&](const SampleRow& row) {
    return is_known_header(row, kind, options);
  };
  layout.dialect.separator =
      options.separator.empty()
          ? detect_separator(input, layout.dialect, {.is_header = names_columns})
          : separator_named(options.separator);
  SampleRows rows = split_sample(input, layout.dialect);
  // Under the lone header "id", spaces are part of the ids.
  if (kind == TableKind::nodes && options.separator.empty() && layout.dialect.separator == ' ' &&
      rows[0].cells.size() == 1 && names_role(rows[0].cells[0], Role::id)) {
    layout.dialect.separator = '\t';
    rows = split_sample(input, layout.dialect);
  }
  if (rows.empty()) {
    for (RecordReader reader(input, layout.dialect); reader.next() && reader.is_comment();) {
    }
    fail(Errc::bad_format, "{} starts with no rows, only comments and empty lines.", input.name());
  }

  const auto commented = options.header == false
                             ? std::vector<std::string>()
                             : commented_header(input, rows[0], layout.dialect, kind, options);
  if (commented.empty() || !starts_with_number(rows[0]))
    find_header(input, rows, kind, options, layout);
  const SampleRow& top = rows[layout.title_rows];
  layout.first_line = top.line + (layout.header.empty() ? 0 : 1);
  if (layout.header.empty() && layout.title_rows == 0) {
    layout.header = commented;
    layout.header_is_guessed =
        !commented.empty() && !options.header && !is_known_header({0, commented}, kind, options);
  }
  const std::size_t widest = std::max(usual_width(rows).first, layout.header.size());
  layout.width = layout.header.empty() ? 0 : filled_width(top);
  std::erase_if(rows, [&](const SampleRow& row) { return row.line < layout.first_line; });
  for (const SampleRow& row : rows) {
    layout.width = std::max(layout.width, std::min(widest, filled_width(row)));
  }
  if (!layout.header.empty() && layout.width > layout.header.size()) {
    layout.width = layout.header.size();
  }
  keep_sample(std::move(rows), layout);
  layout.remarks = leading_comments(input, layout.dialect);
  if (!layout.header.empty()) layout.header.resize(layout.width);
  return layout;
}

void take_sample(Input& input, Layout& layout) {
  keep_sample(split_sample(input, layout.dialect), layout);
}

std::optional<std::uint64_t> continue_layout(Input& input, const Layout& earlier, TableKind kind,
                                             const LoadOptions& options) {
  const SampleRows rows = split_sample(input, earlier.dialect);
  if (rows.empty()) return 1;
  const auto is_same_header = [&](std::span<const std::string> cells) {
    while (cells.size() > earlier.width && cells.back().empty())
      cells = cells.first(cells.size() - 1);
    return !cells.empty() && std::ranges::equal(cells, earlier.header, {}, lowercase, lowercase);
  };
  for (const SampleRow& row :
       std::span(rows).first(std::min(rows.size(), earlier.title_rows + 1))) {
    if (is_same_header(row.cells)) return row.line + 1;
  }
  const SampleRow& top = rows[0];
  const auto commented = commented_header(input, top, earlier.dialect, kind, options);
  if (top.cells.size() < earlier.width || filled_width(top) > earlier.width ||
      (!commented.empty() && !is_same_header(commented))) {
    return std::nullopt;
  }
  if (options.header == false) return top.line;
  if (std::ranges::any_of(top.cells, looks_numeric)) return top.line;
  const auto below = std::span(rows).subspan(1);
  if (is_known_header(top, kind, options) || is_text_above_numbers(top, below) ||
      is_text_above_numbers(top, earlier.sample)) {
    return std::nullopt;
  }
  // Text after a table with a header may be another header, unless its cells occur as data.
  const bool is_data = earlier.header.empty() || earlier.sample.empty() || recurs_in(top, below) ||
                       recurs_in(top, earlier.sample);
  return is_data ? std::optional(top.line) : std::nullopt;
}

}  // namespace shoal
