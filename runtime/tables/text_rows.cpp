#include "runtime/tables/text_rows.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/matrix_files/matrix_market.hpp"

namespace shoal {
namespace {

/// Where the data starts in the front part, if there is one and it goes on with the table.
std::optional<std::uint64_t> continuation(Parts& parts, const std::string& table,
                                          const Layout& layout, TableKind kind,
                                          const LoadOptions& options) {
  Input* const input = parts.front();
  if (input == nullptr) return std::nullopt;
  const auto first_line =
      is_matrix_market(*input) ? std::nullopt : continue_layout(*input, layout, kind, options);
  if (!first_line && parts.is_sibling()) {
    fail(
        Errc::bad_format,
        "{} seems to have other columns than {}, so their directory is not the parts of one table. "
        "Name the files to load, or join them.",
        input->name(), table);
  }
  return first_line;
}

}  // namespace

TextRows::Opening TextRows::open(Parts& parts, TableKind kind, const LoadOptions& options) {
  Opening opening{parts.front()->name(), detect_layout(*parts.front(), kind, options)};
  // Spark's first part may be a header alone, and Neo4j's often is. Later rows show the types.
  const auto is_bare_header = [&] {
    return opening.layout.sample.empty() &&
           parts.front()->peek(1).find_first_of(opening.layout.dialect.comments) ==
               std::string_view::npos;
  };
  while (is_bare_header()) {
    parts.pop();
    const auto first_line = continuation(parts, opening.name, opening.layout, kind, options);
    opening.has_rows = first_line.has_value();
    if (!first_line) break;
    opening.layout.first_line = *first_line;
    take_sample(*parts.front(), opening.layout);
    opening.name = parts.front()->name();
  }
  return opening;
}

TextRows::TextRows(Opening opening, Parts& parts, TableKind kind, const LoadOptions& options)
    : Table(std::move(opening.name), std::move(opening.layout), options),
      parts_(parts),
      kind_(kind),
      first_line_(layout().first_line) {
  const auto is_text = [](const SampleRow& row) {
    return !means_missing(row.cells[0]) && !looks_numeric(row.cells[0]);
  };
  starts_with_text_ = layout().sample.empty() ||
                      (kind == TableKind::nodes && std::ranges::any_of(layout().sample, is_text));
  if (opening.has_rows) reader_ = std::make_unique<RecordReader>(*parts.front(), layout().dialect);
}

void TextRows::check_comment() const {
  std::string_view text = reader_->cells()[0];
  const bool is_like_prose = text.size() < 2 || text[1] == ' ' || text[1] == text[0];
  if (options().comments || (is_like_prose && !(is_strict_ && starts_with_text_))) return;
  if (has_header() && reader_->line() < first_line_) return;
  // Among integer ids, only a spreadsheet's error value can be mistaken for a comment.
  const auto starts = [&](std::string_view error) { return text.starts_with(error); };
  static constexpr std::array errors{"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                     "#NUM!",   "#REF!", "#VALUE!"};
  if (!has_string_ids() && !starts_with_text_ && std::ranges::none_of(errors, starts)) return;
  RecordSplitter splitter({layout().dialect.separator, ""});
  if (splitter.split(text, true) != RecordSplitter::Outcome::record ||
      splitter.cells().size() != layout().width) {
    return;
  }
  fail(Errc::ambiguous_input,
       "{}: this line could be a comment, or a row that starts with {}. Pass --comments '{}' to "
       "skip such lines, or --comments '' to load them.",
       place(), quote(splitter.cells()[0]), reader_->cells()[0][0]);
}

/// Two stray quotes make one cell of the rows between them. Then each of its lines is a whole row.
void TextRows::check_quoted_lines() {
  if (options().quotes || is_exact()) return;
  const auto& cells = reader_->cells();
  const char separator = layout().dialect.separator;
  const std::string joined = fmt::format("{}", fmt::join(cells, std::string_view(&separator, 1)));
  RecordSplitter lines({.separator = separator, .comments = "", .has_quotes = false});
  bool has_numbers = false;
  std::size_t rows = 0;
  for (std::string_view text = joined; !text.empty();) {
    if (lines.split(text, true) != RecordSplitter::Outcome::record) return;
    if (lines.cells().size() == 1 && lines.cells()[0].empty()) continue;
    if (lines.cells().size() != cells.size()) return;
    ++rows;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (!looks_numeric(cells[column]) || means_missing(lines.cells()[column])) continue;
      if (!looks_numeric(lines.cells()[column])) return;
      has_numbers = true;
    }
  }
  if (rows < 2) return;
  const std::string doubt = fmt::format(
      "{}: a quote here makes one row of {} lines, but each of them could be a row. Pass "
      "--no-quotes if the quotes are only text, or --quotes if they enclose one cell.",
      place(), rows);
  if (has_numbers || separator == '\t') fail(Errc::ambiguous_input, "{}", doubt);
  // Prose may well have a comma in each line.
  if (warning_.empty()) warning_ = doubt;
}

/// As in files that were joined end to end.
bool TextRows::repeats_header() const {
  const auto& header = layout().header;
  std::string_view first = cell(0);
  first.remove_prefix(first.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  return first == header[0] && !is_exact() &&
         std::equal(header.begin() + 1, header.end(), reader_->cells().begin() + 1);
}

bool TextRows::next_in_part() {
  const Layout& table = layout();
  while (reader_->next()) {
    const auto& cells = reader_->cells();
    if (reader_->is_comment()) {
      check_comment();
      continue;
    }
    if (reader_->line() < first_line_) continue;
    if (reader_->lines() > 1) [[unlikely]]
      check_quoted_lines();
    if (cells.size() != table.width) [[unlikely]] {
      const auto surplus = std::span(cells).subspan(std::min(table.width, cells.size()));
      if (surplus.empty() || !std::ranges::all_of(surplus, &std::string_view::empty)) {
        fail(Errc::bad_format,
             "{}: this row has {}, but the table has {} ({}). Mend the row, quote a cell that "
             "holds the separator, or pass --separator.{}",
             place(), counted(cells.size(), "column"), table.width, describe(),
             kind_ == TableKind::edges && !has_header()
                 ? " If it is an adjacency list, save it again with one edge a row."
                 : "");
      }
    }
    if (has_header() && repeats_header()) continue;
    return true;
  }
  return false;
}

void TextRows::open_next_part() {
  reader_.reset();
  parts_.pop();
  const auto first_line = continuation(parts_, name(), layout(), kind_, options());
  if (!first_line) return;
  reader_ = std::make_unique<RecordReader>(*parts_.front(), layout().dialect);
  first_line_ = *first_line;
  ++files_;
}

bool TextRows::next() {
  while (reader_ && !next_in_part()) open_next_part();
  return reader_ != nullptr;
}

std::string TextRows::place_of(const SampleRow& row) const {
  return fmt::format("{}:{}", name(), row.line);
}

std::string TextRows::describe() const {
  const char separator = layout().dialect.separator;
  const std::string between = separator == '\t'  ? "tabs"
                              : separator == ' ' ? "spaces"
                                                 : quote({&separator, 1});
  std::string text = layout().is_sheet ? "" : fmt::format("separated by {}, ", between);
  text += has_header() ? "with a header" : "no header";
  if (layout().title_rows > 0) text += ", under a title of " + counted(layout().title_rows, "row");
  if (files_ > 1) text += ", going on in " + counted(files_ - 1, "more file");
  return text;
}

}  // namespace shoal
