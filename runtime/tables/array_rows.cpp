#include "runtime/tables/array_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/formats/feature_text.hpp"

namespace shoal {
namespace {

bool holds(const ArrayColumn& column, DType dtype) {
  return column.values.type.dtype == dtype && column.values.type.shape.empty();
}

std::string_view text_of(const ArrayColumn& column, std::size_t row, std::string& room) {
  if (is_missing(column, row)) return {};
  if (column.values.type.is_string()) return bytes_of(column.values, row);
  if (!holds(column, DType::int64))
    return room = format_feature_text(bytes_of(column.values, row), column.values.type);
  const std::int64_t value = column.values.bytes.as<std::int64_t>()[row];
  room = (column.is_unsigned ? fmt::format_int(static_cast<Key>(value)) : fmt::format_int(value))
             .str();
  if (column.time_digits.value_or(0) > 0)
    room += fmt::format("e-{}", column.time_digits.value_or(0));
  return room;
}

void check_batch(const std::string& name, const std::vector<ArrayColumn>& batch) {
  if (batch.empty() || batch.size() > columns_max) {
    fail(batch.empty() ? Errc::bad_format : Errc::limit_exceeded,
         "{} has {} columns, but a table has from 1 to {}.", name, batch.size(), columns_max);
  }
  for (const ArrayColumn& column : batch) {
    const std::size_t rows = batch[0].values.rows;
    if (column.values.rows != rows ||
        (column.missing.size() > 0 && column.missing.size() != rows)) {
      fail(Errc::invalid_argument, "{}: column {} has {} rows, but column {} has {}.", name,
           quote(column.name), column.values.rows, quote(batch[0].name), rows);
    }
  }
}

Layout layout_of(const std::string& name, const std::vector<ArrayColumn>& batch) {
  check_batch(name, batch);
  Layout layout;
  layout.width = batch.size();
  for (const ArrayColumn& column : batch) layout.header.push_back(column.name);
  if (std::ranges::all_of(layout.header, &std::string::empty)) layout.header.clear();
  const std::size_t rows = std::min(sample_rows_max, 64 * columns_max / batch.size());
  std::string room;
  for (std::size_t row = 0; row < std::min(rows, batch[0].values.rows); ++row) {
    layout.sample.push_back({row, {}});
    for (const ArrayColumn& column : batch) {
      const bool is_shaped = !column.values.type.shape.empty();
      layout.sample.back().cells.emplace_back(is_shaped ? "[...]" : text_of(column, row, room));
    }
  }
  return layout;
}

}  // namespace

std::string_view bytes_of(const Array& array, std::size_t row) {
  if (!array.type.is_string()) {
    const std::size_t size = array.type.row_bytes();
    return array.bytes.chars().substr(row * size, size);
  }
  const auto offsets = array.offsets.as<std::uint64_t>();
  return array.bytes.chars().substr(offsets[row], offsets[row + 1] - offsets[row]);
}

ArrayRows::Batch ArrayRows::first_batch(const ArraySource& source) {
  Batch first = source.next_batch();
  while (!first.empty() && first[0].values.rows == 0) {
    Batch next = source.next_batch();
    if (next.empty()) break;
    first = std::move(next);
  }
  return first;
}

ArrayRows::ArrayRows(const ArraySource& source, Batch first, const LoadOptions& options)
    : Table(printable(source.name), layout_of(printable(source.name), first), options),
      source_(source),
      batch_(std::move(first)),
      texts_(batch_.size()),
      shaped_(batch_.size()) {
  for (const ArrayColumn& column : batch_) are_dates_.push_back(column.time_digits.has_value());
  check_types();
}

void ArrayRows::check_types() {
  for (std::size_t i = 0; i < batch_.size(); ++i) {
    const ArrayColumn& column = batch_[i];
    const std::size_t row = column.missing.size() == 0 ? 0 : column.missing.chars().find('\0');
    if (row >= batch_rows()) continue;
    const auto refuse = [&](std::string_view cause) {
      fail(Errc::type_mismatch, "{}: column {} holds {}, or name the others in columns=.",
           place_of({rows_before_ + row, {}}), quote(column.name), cause);
    };
    if (column.time_digits.has_value() != are_dates_[i])
      refuse("dates among other values. Give it one type");
    const ValueType& type = column.values.type;
    if (shaped_[i].shape.empty()) shaped_[i] = type;
    if (shaped_[i].shape != type.shape) {
      refuse(fmt::format("{} after {}, but a feature has one shape. Pad the lists",
                         type.to_string(), shaped_[i].to_string()));
    }
  }
}

bool ArrayRows::next() {
  while (taken_ == batch_rows()) {
    Batch batch = source_.next_batch();
    if (batch.empty()) return false;
    check_batch(name(), batch);
    if (!std::ranges::equal(batch, batch_, {}, &ArrayColumn::name, &ArrayColumn::name)) {
      fail(Errc::bad_format, "{} has other columns from row {} on. Load its parts one by one.",
           name(), rows_before_ + taken_);
    }
    rows_before_ += std::exchange(taken_, 0);
    batch_ = std::move(batch);
    check_types();
  }
  ++taken_;
  return true;
}

std::size_t ArrayRows::next_integer_rows(std::span<std::uint64_t> cells) {
  const auto is_plain = [](const ArrayColumn& column) {
    return (holds(column, DType::int64) || holds(column, DType::int32)) &&
           column.missing.size() == 0 && !column.time_digits;
  };
  if (!std::ranges::all_of(batch_, is_plain)) return 0;
  const std::size_t width = batch_.size();
  std::size_t rows = std::min(cells.size() / width, batch_rows() - taken_);
  for (std::size_t column = 0; column < width; ++column) {
    const auto copy = [&](auto values) {
      std::size_t i = 0;
      for (; i < rows && values[taken_ + i] >= 0; ++i)
        cells[i * width + column] = static_cast<std::uint64_t>(values[taken_ + i]);
      return i;
    };
    const Buffer& bytes = batch_[column].values.bytes;
    rows = holds(batch_[column], DType::int64) ? copy(bytes.as<std::int64_t>())
                                               : copy(bytes.as<std::int32_t>());
  }
  taken_ += rows;
  return rows;
}

std::string_view ArrayRows::cell(std::size_t column) const {
  return text_of(batch_[column], array_row(), texts_[column]);
}

std::optional<double> ArrayRows::real(std::size_t column) const {
  const ArrayColumn& each = batch_[column];
  if (is_missing(each, array_row())) return std::nullopt;
  if (holds(each, DType::float32)) return each.values.bytes.as<float>()[array_row()];
  if (holds(each, DType::float64)) return each.values.bytes.as<double>()[array_row()];
  return Table::real(column);
}

std::string ArrayRows::place() const { return place_of({rows_before_ + array_row(), {}}); }

std::string ArrayRows::place_of(const SampleRow& row) const {
  return fmt::format("{}, row {} (from 0)", name(), row.line);
}

}  // namespace shoal
