#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/formats/input.hpp"

namespace shoal {

inline constexpr std::size_t line_bytes_max = std::size_t{16} << 20;
inline constexpr std::size_t columns_max = 4096;

inline constexpr std::string_view not_utf8_advice =
    "is not UTF-8. Name the file's encoding, as in --encoding cp1252.";

struct Dialect {
  char separator = ',';  ///< A space stands for any run of spaces and tabs.
  std::string comments = "#%";
  std::size_t cells_max = columns_max;
  bool keeps_empty_rows = false;
  bool has_quotes = true;  ///< If not, a quote is a character like any other.
  std::size_t row_bytes_max = line_bytes_max;
};

/// Splits text into records. Lines end in LF, CRLF or CR. A cell may be quoted as in RFC 4180, and
/// may then hold separators and line ends; spaces around a cell are dropped.
class RecordSplitter {
 public:
  enum class Outcome : std::uint8_t { record, comment, incomplete, bad_quote, too_many_cells };

  explicit RecordSplitter(Dialect dialect);

  /// Removes one record from the front of `text`. Unless `is_last`, a record that reaches the end
  /// of the text is incomplete, and stays. A comment is returned as one cell.
  Outcome split(std::string_view& text, bool is_last);

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  /// Valid until the next split, and while the text is.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }

  [[nodiscard]] bool has_quotes() const { return !unescaped_.empty(); }

  /// The lines that the last record spanned.
  [[nodiscard]] std::uint64_t lines() const { return lines_; }

 private:
  enum Class : std::uint8_t { plain, blank, separator, line_end };

  [[nodiscard]] Class class_of(char c) const { return classes_[static_cast<unsigned char>(c)]; }
  const char* skip_blanks(const char* at, const char* end) const;
  const char* plain_cell(const char* at, const char* end);
  const char* quoted_cell(const char* at, const char* end);

  Dialect dialect_;
  std::array<Class, 256> classes_{};
  std::array<bool, 256> ends_cell_{};
  std::array<bool, 256> starts_comment_{};
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
  std::uint64_t lines_ = 0;
};

/// Reads the records of an Input, and knows where each came from.
class RecordReader {
 public:
  RecordReader(Input& input, Dialect dialect) : input_(input), splitter_(std::move(dialect)) {}

  /// Moves to the next record or comment. Rows with only empty cells are passed over, unless the
  /// dialect keeps them.
  bool next();

  /// Takes the rows ahead for as long as they are `width` plain whole numbers, and returns how
  /// many it wrote to `cells`. It may stop early; next() goes on from there.
  std::size_t next_integer_rows(char separator, std::size_t width, std::span<std::uint64_t> cells);

  [[nodiscard]] bool is_comment() const { return is_comment_; }
  [[nodiscard]] bool has_quotes() const { return splitter_.has_quotes(); }
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return splitter_.cells(); }
  [[nodiscard]] std::uint64_t line() const { return line_; }
  [[nodiscard]] std::uint64_t lines() const { return splitter_.lines(); }

  /// Such as "edges.csv:12".
  [[nodiscard]] std::string place() const;

 private:
  Input& input_;
  RecordSplitter splitter_;
  std::string_view text_;
  std::size_t peeked_bytes_ = 0;
  bool is_last_ = false;
  bool is_comment_ = false;
  std::uint64_t line_ = 0;
  std::uint64_t next_line_ = 1;
};

/// Skips a UTF-8 byte-order mark, and refuses a file that is empty or is not text.
void expect_text(Input& input);

}  // namespace shoal
