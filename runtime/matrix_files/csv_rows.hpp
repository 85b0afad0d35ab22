#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/formats/records.hpp"
#include "runtime/matrix_files/matrix_file.hpp"

namespace shoal {

/// Finds the rows of values in a CSV matrix. With metadata it does as that says. Without, it passes
/// over titles, a header, comments and a column of row numbers, and refuses what could be read two
/// ways.
class CsvRows {
 public:
  using Fields = std::span<const std::string_view>;

  explicit CsvRows(const MatrixFile& matrix);

  /// Calls `visit` with the fields of each row's values.
  void scan(const Observer& observer,
            const std::function<void(const RecordReader&, Fields)>& visit);

  /// So far.
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t columns() const { return stated_.columns.value_or(0); }
  [[nodiscard]] char separator() const { return stated_.separator; }
  [[nodiscard]] bool has_index() const { return first_index_.has_value(); }

 private:
  void guess_layout(Input& input);
  [[nodiscard]] bool is_spacing(const RecordReader& reader);
  [[nodiscard]] bool is_heading(const RecordReader& reader);
  void settle_columns(const RecordReader& reader);
  void refuse_doubts(Fields fields) const;
  [[nodiscard]] Fields values_of(const RecordReader& reader);

  const MatrixFile& matrix_;
  bool is_guessed_;
  MatrixMetadata stated_;
  std::optional<bool> wants_header_;
  std::size_t usual_width_ = 0;  // In fields. 0 if it is not known yet.
  std::optional<std::vector<std::string>> header_;
  std::optional<std::uint64_t> first_index_;
  bool ends_in_separator_ = false;
  std::uint64_t rows_ = 0;
  std::string empty_row_;     // Where one was that could be a row of the matrix.
  std::string numbered_row_;  // Where a first row of 0, 1, 2 was.
};

}  // namespace shoal
