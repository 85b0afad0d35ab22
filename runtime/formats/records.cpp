#include "runtime/formats/records.hpp"

#include <algorithm>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/foreign_format.hpp"
#include "runtime/formats/integer_rows.hpp"

namespace shoal {

RecordSplitter::RecordSplitter(Dialect dialect) : dialect_(std::move(dialect)) {
  const auto byte = [](char c) { return static_cast<unsigned char>(c); };
  classes_[byte(dialect_.separator)] = separator;
  classes_[' '] = blank;
  if (dialect_.separator != '\t') classes_['\t'] = blank;
  classes_['\n'] = classes_['\r'] = line_end;
  for (std::size_t c = 0; c < classes_.size(); ++c) {
    ends_cell_[c] = classes_[c] == blank ? dialect_.separator == ' ' : classes_[c] != plain;
  }
  for (const char c : dialect_.comments) starts_comment_[byte(c)] = true;
}

const char* RecordSplitter::skip_blanks(const char* at, const char* end) const {
  while (at != end && class_of(*at) == blank) ++at;
  return at;
}

const char* RecordSplitter::plain_cell(const char* at, const char* end) {
  const char* const first = at;
  while (at != end && !ends_cell_[static_cast<unsigned char>(*at)]) ++at;
  const char* last = at;
  while (last != first && class_of(last[-1]) == blank) --last;
  cells_.emplace_back(first, last);
  return at;
}

/// Returns null if the quote is not closed.
const char* RecordSplitter::quoted_cell(const char* at, const char* end) {
  std::string& cell = unescaped_.emplace_back();
  bool has_backslashes = false;
  for (++at; at != end; ++at) {
    // Spark writes a quote as \". That is taken so where the quote could not end the cell.
    if (*at == '\\' && end - at > 2 && at[1] == '"' &&
        (has_backslashes || (at[2] != '"' && !ends_cell_[static_cast<unsigned char>(at[2])]))) {
      has_backslashes = true;
      cell += *++at;
      continue;
    }
    const bool is_quote = *at == '"';
    if (is_quote) ++at;
    if (is_quote && (at == end || *at != '"')) {
      cells_.emplace_back(cell);
      return at;
    }
    if (*at == '\r' || (*at == '\n' && at[-1] != '\r')) ++lines_;
    cell += *at;
  }
  return nullptr;
}

RecordSplitter::Outcome RecordSplitter::split(std::string_view& text, bool is_last) {
  cells_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  lines_ = 1;
  const char* const end = text.data() + text.size();
  const char* at = skip_blanks(text.data(), end);
  const bool is_comment = at != end && starts_comment_[static_cast<unsigned char>(*at)];
  if (is_comment) {
    const char* const first = at;
    at = std::find_if(at, end, [&](char c) { return class_of(c) == line_end; });
    cells_.emplace_back(first, at);
  }
  while (!is_comment) {
    if (cells_.size() == dialect_.cells_max) return Outcome::too_many_cells;
    const std::uint64_t lines_before = lines_;
    const bool is_quoted = at != end && *at == '"' && dialect_.has_quotes;
    const char* cell_end = is_quoted ? quoted_cell(at, end) : plain_cell(at, end);
    if (cell_end == nullptr) return is_last ? Outcome::bad_quote : Outcome::incomplete;
    // Between tabs, most programs write text as it is, also if it starts with a quote.
    const char* const next = skip_blanks(cell_end, end);
    if (next != end && class_of(*next) == plain && dialect_.separator == '\t') [[unlikely]] {
      cells_.pop_back();
      lines_ = lines_before;
      cell_end = plain_cell(at, end);
    }
    at = skip_blanks(cell_end, end);
    if (at == end || class_of(*at) == line_end) break;
    if (class_of(*at) == separator) {
      at = skip_blanks(at + 1, end);
    } else if (dialect_.separator != ' ' || at == cell_end) {
      return Outcome::bad_quote;
    }
  }
  // A CR at the very end may be half of a CRLF.
  if (!is_last && (at == end || (*at == '\r' && at + 1 == end))) return Outcome::incomplete;
  if (at != end) at += std::string_view(at, end).starts_with("\r\n") ? 2 : 1;
  text = {at, end};
  return is_comment ? Outcome::comment : Outcome::record;
}

bool RecordReader::next() {
  using enum RecordSplitter::Outcome;
  const std::size_t bytes_max = splitter_.dialect().row_bytes_max;
  while (!text_.empty() || !is_last_) {
    line_ = next_line_;
    const auto outcome = splitter_.split(text_, is_last_);
    if (outcome == record || outcome == comment) [[likely]] {
      next_line_ += splitter_.lines();
      is_comment_ = outcome == comment;
      if (!std::ranges::all_of(cells(), &std::string_view::empty) ||
          splitter_.dialect().keeps_empty_rows)
        return true;
    } else if (outcome == bad_quote) {
      fail(Errc::bad_format,
           "{}: a quoted cell is not closed, or text follows its closing quote. Inside quotes, "
           "write a quote twice. If a table's quotes are only text, pass --no-quotes.",
           place());
    } else if (outcome == too_many_cells) {
      fail(Errc::limit_exceeded,
           "{}: a row has at most {} columns. Load wide features as .npy, and transpose an "
           "edge_index "
           "to one edge a row.",
           place(), splitter_.dialect().cells_max);
    } else if (text_.size() > bytes_max) {
      fail(Errc::limit_exceeded, "{}: a row has at most {}. Look for a quote that is not closed.",
           place(), format_bytes(bytes_max));
    } else {
      // Doubling keeps the time for a long row linear.
      const std::size_t wanted = std::min(2 * text_.size(), bytes_max) + 2;
      input_.skip(peeked_bytes_ - text_.size());
      text_ = input_.peek(wanted);
      peeked_bytes_ = text_.size();
      is_last_ = text_.size() < wanted;
    }
  }
  return false;
}

std::size_t RecordReader::next_integer_rows(char separator, std::size_t width,
                                            std::span<std::uint64_t> cells) {
  const std::size_t rows = take_integer_rows(text_, separator, width, cells);
  next_line_ += rows;
  return rows;
}

std::string RecordReader::place() const { return fmt::format("{}:{}", input_.name(), line_); }

void expect_text(Input& input) {
  input.skip_byte_order_mark();
  const std::string_view head = input.peek(4096).substr(0, 4096);
  if (head.empty()) fail(Errc::bad_format, "{} is empty.", input.name());
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    fail(Errc::bad_format, "{} is UTF-16. Save it as UTF-8, or load it with --encoding utf-16.",
         input.name());
  }
  if (const auto format = foreign_format_of_bytes(head); format != ForeignFormat::none) {
    fail(Errc::bad_format,
         "{} is {}. Unpack it into a file of its own, and name that to `shoal load` or to Python's "
         "load_edges or load_nodes.",
         input.name(), name_of(format));
  }
  if (head.find('\0') != std::string_view::npos) {
    fail(Errc::bad_format,
         "{} is not UTF-8 text. Name its --encoding, save it as CSV, or pass its arrays to Shoal "
         "from Python.",
         input.name());
  }
}

}  // namespace shoal
