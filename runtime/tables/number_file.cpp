#include "runtime/tables/number_file.hpp"

#include <cmath>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal {

NumberFile::NumberFile(const std::filesystem::path& path, const Observer& observer)
    : input_(path, observer), reader_(input_, {',', "", columns_max, true}) {}

void NumberFile::add_cell(std::size_t column, bool is_missing) {
  const std::string_view cell = is_missing ? "0" : reader_.cells()[column];
  if (!has_reals_ && cell.find('.') == std::string_view::npos) {
    if (const auto integer = parse_integer<std::int64_t>(cell))
      return integers_.push_back(*integer);
  }
  const auto real = cell.empty() ? NAN : parse_real(cell);
  if (!real || (!has_reals_ && rows_ > 0)) {
    fail(Errc::bad_number,
         "{}, column {}: {} is not {}, as those above it are. Fetch the set again.",
         reader_.place(), column + 1, quote(cell), real ? "an integer" : "a number");
  }
  if (!std::exchange(has_reals_, true)) reals_.assign(integers_.begin(), integers_.end());
  reals_.push_back(static_cast<float>(*real));
}

ArrayColumn NumberFile::take(std::size_t rows) {
  integers_.clear();
  reals_.clear();
  std::vector<char> missing;
  while (missing.size() < rows && reader_.next()) {
    const auto& cells = reader_.cells();
    if (width_ == 0) width_ = cells.size();
    if (cells.size() != width_) {
      fail(Errc::bad_format,
           "{}: this row has {}, but those above it have {}. Fetch the set again.", reader_.place(),
           counted(cells.size(), "column"), width_);
    }
    const bool is_missing = std::ranges::all_of(cells, &std::string_view::empty);
    missing.push_back(static_cast<char>(is_missing));
    for (std::size_t column = 0; column < width_; ++column) add_cell(column, is_missing);
  }
  rows_ += missing.size();
  ArrayColumn batch{"", {}};
  batch.values.type = {has_reals_ ? DType::float32 : DType::int64, {width_}};
  batch.values.rows = missing.size();
  batch.values.bytes =
      has_reals_ ? Buffer::copy_of(std::span(reals_)) : Buffer::copy_of(std::span(integers_));
  if (std::ranges::count(missing, 1) > 0) batch.missing = Buffer::copy_of(std::span(missing));
  return batch;
}

ArrayColumn NumberFile::take_exactly(std::size_t rows, bool is_last) {
  ArrayColumn batch = take(rows);
  const bool is_short = batch.values.rows < rows;
  if (is_short || (is_last && reader_.next())) {
    fail(Errc::bad_format, "{} {} {}, which is not the count that the set gives. Fetch it again.",
         name(), is_short ? "ends after" : "goes on after", counted(rows_, "row"));
  }
  return batch;
}

}  // namespace shoal
