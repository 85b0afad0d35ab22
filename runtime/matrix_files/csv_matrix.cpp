#include "runtime/matrix_files/csv_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix_files/csv_rows.hpp"

namespace shoal {
namespace {

class CsvValues {
 public:
  CsvValues(const MatrixFile& matrix, const CsvRows& rows)
      : matrix_(matrix),
        rows_(rows),
        is_guessed_(!matrix.metadata),
        stated_(matrix.metadata.value_or(MatrixMetadata{})) {}

  double parse(const RecordReader& reader, std::string_view field, std::size_t column) {
    const bool is_european = rows_.separator() == ';';
    if (std::ranges::find(stated_.missing, field) != stated_.missing.end()) return NAN;
    if (const auto value = parse_real(field)) {
      if (is_european && field.find('.') != std::string_view::npos) {
        has_point_ = true;
        has_decimal_point_ = has_decimal_point_ || !may_mark_thousands(field);
      }
      if (!matrix_.may_round && is_rounded_integer(field, *value)) {
        fail(Errc::bad_number,
             "{}: {} would lose digits as float64. A load keeps them with --declare "
             "'NAME=int64[{}]', and rounds them if you declare float64.",
             place_of(reader, column), quote(field), matrix_.columns);
      }
      if (!has_point_ || !has_comma_) return *value;
    } else if (const auto local = is_european ? parse_real(field, true) : std::nullopt) {
      has_comma_ = true;
      if (!has_point_) return *local;
    } else if (field.empty() ? !is_guessed_ && stated_.fill
                             : is_guessed_ && field != "-" && means_missing(field)) {
      return field.empty() ? stated_.fill_value : NAN;
    }
    refuse(place_of(reader, column), field);
  }

  std::int64_t parse_whole(const RecordReader& reader, std::string_view field, std::size_t column) {
    const bool is_missing = std::ranges::count(stated_.missing, field) > 0;
    if (const auto whole = parse_integer<std::int64_t>(field); whole && !is_missing) return *whole;
    std::int64_t value = 0;
    if (store_number(parse(reader, field, column), DType::int64,
                     reinterpret_cast<std::byte*>(&value)))
      return value;
    fail(Errc::type_mismatch, "{}: int64 cannot hold {}. Use float64.", place_of(reader, column),
         quote(field));
  }

  void finish() const {
    if (!is_guessed_ || !has_point_ || has_decimal_point_) return;
    fail(Errc::ambiguous_input,
         "{}: each point could be a decimal mark, or mark thousands. Save it with commas between "
         "the cells.",
         matrix_.name());
  }

 private:
  [[nodiscard]] std::string place_of(const RecordReader& reader, std::size_t column) const {
    return fmt::format("{}, column {}", reader.place(), column + (rows_.has_index() ? 2 : 1));
  }

  [[noreturn]] void refuse(const std::string& place, std::string_view field) const {
    if (has_point_ && has_comma_) {
      fail(Errc::ambiguous_input,
           "{}: the file has both decimal points and decimal commas. Save it with one kind, and no "
           "marks for thousands.",
           place);
    }
    if (field.empty() && is_guessed_) {
      const std::string metadata =
          fmt::format(R"(, or write {{"format": "csv", "default": 0}} in {})",
                      printable(MatrixMetadata::path_for(matrix_.path).string()));
      fail(Errc::ambiguous_input, "{}: an empty cell could be 0 or NaN. Fill it{}.", place,
           matrix_.is_sheet ? "" : metadata);
    }
    fail(Errc::bad_number,
         "{}: {} is not a number. A matrix holds only numbers; a node table may hold text.", place,
         quote(field));
  }

  const MatrixFile& matrix_;
  const CsvRows& rows_;
  bool is_guessed_;
  MatrixMetadata stated_;
  bool has_point_ = false;
  bool has_decimal_point_ = false;
  bool has_comma_ = false;
};

/// Calls `take` with the number of a band's first row, and the values that `parse` gives for it.
template <class Number>
void read_bands(const MatrixFile& matrix,
                Number (CsvValues::*parse)(const RecordReader&, std::string_view, std::size_t),
                const Observer& observer, const auto& take) {
  constexpr std::size_t values_at_once = std::size_t{1} << 17;
  if (matrix.columns == 0) return;
  std::vector<Number> values;
  std::uint64_t first_row = 0;
  const auto flush = [&] {
    take(first_row, values);
    first_row += values.size() / matrix.columns;
    values.clear();
  };
  CsvRows rows(matrix);
  CsvValues numbers(matrix, rows);
  rows.scan(observer, [&](const RecordReader& reader, CsvRows::Fields fields) {
    if (fields.size() != matrix.columns || rows.rows() >= matrix.rows)
      fail(Errc::io_error, "{} changed while it was read.", matrix.name());
    for (std::size_t i = 0; i < fields.size(); ++i)
      values.push_back((numbers.*parse)(reader, fields[i], i));
    if (values.size() >= values_at_once) flush();
  });
  numbers.finish();
  flush();
}

}  // namespace

void measure_csv(MatrixFile& matrix, const Observer& observer) {
  const MatrixMetadata stated = matrix.metadata.value_or(MatrixMetadata{});
  CsvRows rows(matrix);
  if (!stated.rows || !stated.columns)
    rows.scan(observer, [](const RecordReader&, CsvRows::Fields) {});
  matrix.rows = stated.rows.value_or(rows.rows());
  matrix.columns = rows.columns();
}

void read_csv(const MatrixFile& matrix, Cutter& to, const Observer& observer) {
  read_bands(matrix, &CsvValues::parse, observer, [&](std::uint64_t row, const auto& values) {
    const Buffer bytes = Buffer::of<double>(values.size());
    std::ranges::copy(values, bytes.as<double>().begin());
    to.add_dense({row, 0, values.size() / matrix.columns, matrix.columns}, DType::float64, bytes,
                 true);
  });
}

void read_csv_integers(const MatrixFile& matrix, const ValueType& row, const RowSink::Take& take,
                       const Observer& observer) {
  read_bands(matrix, &CsvValues::parse_whole, observer,
             [&](std::uint64_t first, const auto& values) {
               take(first, {row, values.size() / matrix.columns, values.data()});
             });
}

}  // namespace shoal
