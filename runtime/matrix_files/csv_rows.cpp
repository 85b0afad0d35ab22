#include "runtime/matrix_files/csv_rows.hpp"

#include <algorithm>
#include <filesystem>

#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/heading.hpp"
#include "runtime/formats/text_sample.hpp"

namespace shoal {
namespace {

using Fields = CsvRows::Fields;

constexpr std::size_t fields_max = line_bytes_max / 2;

/// Such as #N/A and #DIV/0!.
bool is_spreadsheet_error(std::string_view field) {
  const std::string word = lowercase(field);
  return word.size() > 1 && word[0] == '#' && word[1] != ' ' &&
         (word == "#n/a" || word == "#na" || word == "#nv" || word.ends_with('!') ||
          word.ends_with('?'));
}

/// Also one that cannot be read, so that its row is refused and not taken for names.
bool is_meant_as_value(std::string_view field) {
  const std::size_t first = field.find_first_of("0123456789");
  if (first == std::string_view::npos)
    return parse_real(field) || is_spreadsheet_error(field) ||
           (field.size() > 1 && means_missing(field));
  const std::string_view digits = field.substr(first, field.find_last_of("0123456789") + 1 - first);
  const bool has_sign = field.ends_with('%') || field.starts_with('$') || field.starts_with("€") ||
                        field.ends_with("€");
  return looks_numeric(field) || is_spreadsheet_error(field) ||
         (has_sign && looks_numeric(digits) && field.size() <= digits.size() + 4);
}

bool is_comment(Fields fields, bool is_above_values) {
  const std::string_view first = fields[0];
  if (!first.starts_with('#') && !first.starts_with('%')) return false;
  const bool stands_apart = first.size() == 1 || first[1] == ' ';
  return stands_apart || (is_above_values && std::ranges::none_of(fields, is_meant_as_value));
}

}  // namespace

CsvRows::CsvRows(const MatrixFile& matrix)
    : matrix_(matrix),
      is_guessed_(!matrix.metadata),
      stated_(matrix.metadata.value_or(MatrixMetadata{})),
      wants_header_(matrix.header || is_guessed_ ? matrix.header : std::optional(stated_.header)),
      usual_width_(stated_.columns.value_or(0)) {}

void CsvRows::guess_layout(Input& input) {
  const auto is_text = [](const SampleRow& row) {
    return std::ranges::none_of(row.cells, is_meant_as_value);
  };
  Dialect dialect{.cells_max = fields_max};
  stated_.separator = dialect.separator = detect_separator(input, dialect, {.is_ignored = is_text});
  SampleRows rows = split_sample(input, dialect);
  std::erase_if(rows, is_text);
  usual_width_ = std::max<std::size_t>(usual_width(rows).first, 1);
}

void CsvRows::scan(const Observer& observer,
                   const std::function<void(const RecordReader&, Fields)>& visit) {
  for (const std::filesystem::path& file : matrix_.files) {
    const bool is_part = file != matrix_.path && !matrix_.is_copy;
    if ((is_part || stated_.rows == 0U) && std::filesystem::is_empty(file)) continue;
    Input input({file, matrix_.is_copy ? matrix_.path : "", matrix_.is_sheet}, observer);
    expect_text(input);
    if (is_guessed_) guess_layout(input);
    for (RecordReader reader(input, {stated_.separator, "", fields_max, true}); reader.next();) {
      if (is_spacing(reader) ||
          (rows_ == 0 ? is_heading(reader) : is_comment(reader.cells(), false)))
        continue;
      visit(reader, values_of(reader));
      ++rows_;
    }
  }
  if (usual_width_ > 1) refuse_doubts({});  // Below one column, empty lines are only the end.
  if (stated_.rows.value_or(rows_) != rows_ || (rows_ == 0 && !stated_.rows)) {
    fail(Errc::bad_format, "{} ends after {} rows of numbers{}. It may be cut short.",
         matrix_.name(), rows_,
         stated_.rows ? fmt::format(", but its metadata declares {}", *stated_.rows) : "");
  }
}

/// A row of empty cells may be spacing, or values that were left out.
bool CsvRows::is_spacing(const RecordReader& reader) {
  const Fields fields = reader.cells();
  if (!std::ranges::all_of(fields, &std::string_view::empty)) return false;
  const bool fits = usual_width_ == 0 ? fields.size() > 1 : fields.size() == usual_width_;
  if (!is_guessed_)
    return !fits || (wants_header_.value_or(false) && !header_) || stated_.rows == rows_;
  const bool is_blank_line = fields.size() == 1 && !reader.has_quotes();
  if (fits && empty_row_.empty() && (!is_blank_line || rows_ > 0)) empty_row_ = reader.place();
  if (fits && !is_blank_line && fields.size() == 1) refuse_doubts({});
  return true;
}

/// Whether a row above the first values is a comment, a title or the header.
bool CsvRows::is_heading(const RecordReader& reader) {
  const Fields fields = reader.cells();
  const bool is_awaited = wants_header_.value_or(false) && !header_;
  if (!is_guessed_) {
    if (is_awaited) header_.emplace();
    return is_awaited || is_comment(fields, true);
  }
  const bool is_remark = is_comment(fields, true);
  const std::size_t width = fields.size() - (fields[0] == "#" ? 1 : 0);
  const bool is_padded_title = width > 1 && !fields[0].empty() && fields[1].empty();
  const bool fits = !is_padded_title &&
                    (width == usual_width_ || (width + 1 == usual_width_ && reader.has_quotes()));
  const bool is_text =
      std::ranges::none_of(fields, is_meant_as_value) && wants_header_.value_or(true);
  const bool is_unnamed =
      !wants_header_ && fields[0].empty() && counts_from_zero(fields.subspan(1));
  if (!is_remark && !is_text && !is_unnamed && !(is_awaited && fits)) {
    if (!wants_header_ && !header_ && counts_from_zero(fields)) numbered_row_ = reader.place();
    return false;
  }
  // The first names stand; a row of units may follow them.
  if (fits && (!is_remark || is_awaited) && (!header_ || header_->empty())) {
    header_ = is_remark ? std::vector<std::string>()
                        : std::vector<std::string>(fields.begin(), fields.end());
  }
  empty_row_.clear();
  return true;
}

void CsvRows::settle_columns(const RecordReader& reader) {
  const Fields fields = reader.cells();
  const std::vector<std::string> names = header_.value_or(std::vector<std::string>());
  ends_in_separator_ = fields.size() > 1 && fields.back().empty() &&
                       (names.size() != fields.size() || names.back().empty());
  if (names.empty() || fields.size() < 2) return;
  // R gives its row names no name, or an empty one, and counts them from 1.
  const bool is_unnamed =
      names[0].empty() || (names.size() + 1 == fields.size() && reader.has_quotes());
  if (is_unnamed || names_role(names[0], Role::row_number) || names_role(names[0], Role::id))
    first_index_ = is_unnamed && fields[0] == "1" ? 1 : 0;
}

void CsvRows::refuse_doubts(Fields fields) const {
  if (!empty_row_.empty()) {
    fail(Errc::ambiguous_input,
         "{}: this empty row could be spacing, or a row of the matrix. Remove it, or fill it.",
         empty_row_);
  }
  // A row of 0 and 1 alone is more often data, unless it is the only one with no fractions.
  const auto has_fraction = [](std::string_view field) {
    return !parse_integer<std::int64_t>(field) || field.ends_with(".0");
  };
  if (rows_ > 0 && !numbered_row_.empty() &&
      (fields.size() > 2 || std::ranges::any_of(fields, has_fraction))) {
    fail(Errc::ambiguous_input,
         "{}: this row counts from 0, so it could be a header or data. Pass --header or "
         "--no-header.",
         numbered_row_);
  }
}

Fields CsvRows::values_of(const RecordReader& reader) {
  Fields fields = reader.cells();
  refuse_doubts(fields);
  if (rows_ == 0 && is_guessed_) settle_columns(reader);
  if (ends_in_separator_ && fields.back().empty()) fields = fields.first(fields.size() - 1);
  if (first_index_) {
    if (parse_integer<std::uint64_t>(fields[0]) != *first_index_ + rows_) {
      fail(Errc::ambiguous_input,
           "{}: the first column names rows, and gives this one as {}, but it is row {}. Remove "
           "that column, or load a table of nodes with --nodes.",
           reader.place(), quote(fields[0]), *first_index_ + rows_);
    }
    fields = fields.subspan(1);
  }
  if (!stated_.columns) stated_.columns = fields.size();
  if (usual_width_ == 0) usual_width_ = fields.size();
  if (fields.size() != columns() || stated_.rows == rows_) {
    fail(Errc::bad_format, "{}: row {} has {} values, but the matrix has {}{} columns.{}",
         reader.place(), rows_ + 1, fields.size(),
         stated_.rows ? fmt::format("{} rows and ", *stated_.rows) : "", columns(),
         ends_in_separator_ ? " Its first row ends in an empty cell, which was left out." : "");
  }
  return fields;
}

}  // namespace shoal
