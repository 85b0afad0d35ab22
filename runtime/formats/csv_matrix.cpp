#include "runtime/formats/csv_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/text.hpp"
#include "runtime/formats/layout.hpp"
#include "runtime/formats/numbers.hpp"

namespace shoal {
namespace {

using Fields = std::span<const std::string_view>;

constexpr std::size_t fields_max = std::size_t{1} << 20;

/// Judged by a line that comes after any title.
char guess_separator(Input& input) {
  constexpr std::size_t sample_bytes = std::size_t{64} << 10;
  constexpr int lines_max = 30;
  std::string_view rest = input.peek(sample_bytes).substr(0, sample_bytes);
  const bool is_whole = rest.size() < sample_bytes;
  std::string_view line;
  for (int lines = 0; !rest.empty() && lines < lines_max;) {
    const std::string_view next = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(rest.size(), next.size() + 1));
    const bool is_stub = rest.empty() && !is_whole && next.size() < line.size();
    if (is_stub || next.find_first_of("0123456789") == std::string_view::npos || next[0] == '#')
      continue;
    line = next;
    ++lines;
  }
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  for (const char separator : {';', '|', '\t', ','}) {
    if (line.find(separator) != std::string_view::npos) return separator;
  }
  return ' ';
}

/// A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
bool is_comment(std::string_view first) {
  return first.starts_with('%') || (first.starts_with('#') && first != "#N/A" &&
                                    !first.ends_with('!') && !first.ends_with('?'));
}

bool is_value(std::string_view field) {
  return !field.empty() && (parse_real(field) || parse_real(field, true) || means_missing(field));
}

/// As pandas names the columns of an array.
bool counts_from_zero(Fields fields) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] != std::to_string(i)) return false;
  }
  return !fields.empty();
}

class CsvRows {
 public:
  explicit CsvRows(const MatrixFile& matrix)
      : matrix_(matrix),
        is_guessed_(!matrix.metadata),
        stated_(matrix.metadata.value_or(MatrixMetadata{})),
        header_(matrix.header || is_guessed_ ? matrix.header : std::optional(stated_.header)) {}

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t columns() const { return stated_.columns.value_or(0); }

  /// Calls `visit` with the fields of each row's values.
  void scan(const Observer& observer,
            const std::function<void(const RecordReader&, Fields)>& visit) {
    for (const std::filesystem::path& file : matrix_.files) {
      if ((file != matrix_.path || stated_.rows == 0U) && std::filesystem::is_empty(file)) continue;
      Input input(file, observer);
      expect_text(input);
      if (is_guessed_) stated_.separator = guess_separator(input);
      for (RecordReader reader(input, {stated_.separator, "", fields_max, true}); reader.next();) {
        const Fields fields = reader.cells();
        if (is_comment(fields[0]) || is_spacing(reader) || (rows_ == 0 && is_heading(reader)))
          continue;
        visit(reader, values_of(reader));
        ++rows_;
      }
    }
    if (stated_.rows.value_or(rows_) != rows_ || (rows_ == 0 && !stated_.rows)) {
      fail(Errc::bad_format, "{} ends after {} rows of numbers{}. It may be cut short.",
           matrix_.name(), rows_,
           stated_.rows ? fmt::format(", but its metadata declares {}", *stated_.rows) : "");
    }
  }

  double parse(const RecordReader& reader, std::string_view field, std::size_t column) {
    if (std::ranges::find(stated_.missing, field) != stated_.missing.end()) return NAN;
    if (const auto value = parse_real(field)) {
      has_point_ =
          has_point_ || (stated_.separator == ';' && field.find('.') != std::string_view::npos);
      if (!has_point_ || !has_comma_) return *value;
    } else if (const auto local =
                   stated_.separator == ';' ? parse_real(field, true) : std::nullopt) {
      has_comma_ = true;
      if (!has_point_) return *local;
    } else if (field.empty() ? !is_guessed_ && stated_.fill : is_guessed_ && means_missing(field)) {
      return field.empty() ? stated_.fill_value : NAN;
    }
    const std::string place =
        fmt::format("{}, column {}", reader.place(), column + (has_index_ ? 2 : 1));
    if (has_point_ && has_comma_) {
      fail(Errc::ambiguous_input,
           "{}: the file has both decimal points and decimal commas. Save it with one kind, and no "
           "marks for thousands.",
           place);
    }
    if (field.empty() && is_guessed_) {
      fail(
          Errc::ambiguous_input,
          R"({}: an empty cell could be 0 or NaN. Fill it, or write {{"format": "csv", "default": 0}} in {}.)",
          place, printable(MatrixMetadata::path_for(matrix_.path).string()));
    }
    fail(Errc::bad_number,
         "{}: {} is not a number. A matrix holds only numbers; a node table may hold text.", place,
         quote(field));
  }

 private:
  /// An empty row may be spacing, or a row of zeros that were left out.
  bool is_spacing(const RecordReader& reader) {
    const Fields fields = reader.cells();
    if (!std::ranges::all_of(fields, &std::string_view::empty)) return false;
    const bool fits =
        fields.size() == stated_.columns.value_or(fields.size() > 1 ? fields.size() : 0);
    if (fits && !is_guessed_ && (!header_.value_or(false) || has_header_) && stated_.rows != rows_)
      return false;
    if (fits && rows_ > 0 && doubt_.empty()) doubt_ = reader.place();
    return true;
  }

  /// Whether a row above the first values is a title or the header.
  bool is_heading(const RecordReader& reader) {
    const Fields fields = reader.cells();
    const bool is_text = std::ranges::none_of(fields, is_value);
    bool is_header = is_guessed_ && is_text && header_.value_or(true);
    if (header_) {
      is_header = is_header || (*header_ && !has_header_);
    } else if (fields[0].empty() && counts_from_zero(fields.subspan(1))) {
      is_header = true;
    } else if (!has_header_ && counts_from_zero(fields)) {
      numbered_row_ = reader.place();
    }
    if (!is_header) return false;
    has_header_ =
        !is_guessed_ || (fields.size() > 1 && !fields[1].empty()) || header_.value_or(false);
    heading_width_ = has_header_ ? fields.size() : 0;
    has_index_ = is_guessed_ && fields.size() > 1 && has_header_ &&
                 (names_role(fields[0], Role::row_number) || names_role(fields[0], Role::id));
    return true;
  }

  Fields values_of(const RecordReader& reader) {
    Fields fields = reader.cells();
    if (!doubt_.empty()) {
      fail(Errc::ambiguous_input,
           "{}: this empty row could be spacing, or a row of the matrix. Remove it, or fill it.",
           doubt_);
    }
    const auto has_fraction = [](std::string_view field) {
      return !parse_integer<std::int64_t>(field) || field.ends_with(".0");
    };
    if (rows_ > 0 && !numbered_row_.empty() && std::ranges::any_of(fields, has_fraction)) {
      fail(Errc::ambiguous_input,
           "{}: this row counts from 0, so it could be a header or data. Pass --header or "
           "--no-header.",
           numbered_row_);
    }
    // R gives the column of row names no name at all.
    if (rows_ == 0 && is_guessed_ && heading_width_ > 1 && heading_width_ + 1 == fields.size())
      has_index_ = true;
    if (has_index_) {
      const auto index = parse_integer<std::uint64_t>(fields[0]);
      if (rows_ == 0 && index == 1U && heading_width_ < fields.size()) first_index_ = 1;
      if (index != first_index_ + rows_) {
        fail(Errc::ambiguous_input,
             "{}: the first column names rows, and gives this one as {}, but it is row {}. Remove "
             "that column, or load a table of nodes with --nodes.",
             reader.place(), quote(fields[0]), rows_);
      }
      fields = fields.subspan(1);
    }
    if (!stated_.columns) stated_.columns = fields.size();
    if (fields.size() != columns() || stated_.rows == rows_) {
      fail(Errc::bad_format, "{}: row {} has {} values, but the matrix has {}{} columns.",
           reader.place(), rows_ + 1, fields.size(),
           stated_.rows ? fmt::format("{} rows and ", *stated_.rows) : "", columns());
    }
    return fields;
  }

  const MatrixFile& matrix_;
  bool is_guessed_;
  MatrixMetadata stated_;
  std::optional<bool> header_;
  std::uint64_t rows_ = 0;
  bool has_header_ = false;
  std::size_t heading_width_ = 0;
  bool has_index_ = false;
  std::uint64_t first_index_ = 0;
  bool has_point_ = false;
  bool has_comma_ = false;
  std::string doubt_;  // Where an empty row was, which matters only if values follow.
  std::string
      numbered_row_;  // Where a first row of 0, 1, 2 was, which matters only if fractions follow.
};

}  // namespace

void measure_csv(MatrixFile& matrix, const Observer& observer) {
  const MatrixMetadata stated = matrix.metadata.value_or(MatrixMetadata{});
  CsvRows rows(matrix);
  if (!stated.rows || !stated.columns) rows.scan(observer, [](const RecordReader&, Fields) {});
  matrix.rows = stated.rows.value_or(rows.rows());
  matrix.columns = rows.columns();
}

void read_csv(const MatrixFile& matrix, Cutter& to, const Observer& observer) {
  constexpr std::size_t values_at_once = std::size_t{1} << 17;
  if (matrix.columns == 0) return;
  std::vector<double> values;
  std::uint64_t first_row = 0;
  const auto flush = [&] {
    const Area band{first_row, 0, values.size() / matrix.columns, matrix.columns};
    const Buffer bytes = Buffer::of<double>(values.size());
    std::ranges::copy(values, bytes.as<double>().begin());
    to.add_dense(band, DType::float64, bytes, true);
    first_row += band.rows;
    values.clear();
  };
  CsvRows rows(matrix);
  rows.scan(observer, [&](const RecordReader& reader, Fields fields) {
    if (fields.size() != matrix.columns || rows.rows() >= matrix.rows)
      fail(Errc::io_error, "{} changed while it was read.", matrix.name());
    for (std::size_t i = 0; i < fields.size(); ++i)
      values.push_back(rows.parse(reader, fields[i], i));
    if (values.size() >= values_at_once) flush();
  });
  flush();
}

}  // namespace shoal
