#include "runtime/tables/arrow_stream.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/tables/arrow_column.hpp"

namespace shoal {
namespace {

constexpr std::int64_t batch_rows_max = 65'536;
constexpr std::int64_t batch_cells_max = std::int64_t{1} << 22;

/// One of Arrow's structures, which its producer gets back when the last owner is gone.
template <class Structure>
std::shared_ptr<Structure> owned(Structure value = {}) {
  return {new Structure(value), [](Structure* own) {
            if (own->release != nullptr) own->release(own);
            delete own;
          }};
}

/// Roughly, since the items of a list count too.
std::int64_t cells_in(const ArrowArray& array) {
  std::int64_t cells = 0;
  for (const ArrowArray* child : std::span(array.children, array.n_children))
    cells += cells_in(*child);
  return std::max(cells, array.length);
}

std::int64_t rows_for_batch(const ArrowArray& array) {
  // A slice of a table has all the items of its lists, and then this would give too few rows.
  constexpr std::int64_t rows_min = 2048;
  return std::clamp(batch_cells_max / (cells_in(array) / array.length), rows_min, batch_rows_max);
}

}  // namespace

ArrowStream::ArrowStream(std::string_view name, ArrowArrayStream& stream, std::uint64_t first_row)
    : name_(printable(name)),
      stream_(owned(std::exchange(stream, {}))),
      schema_(owned<ArrowSchema>()),
      array_(owned<ArrowArray>()),
      row_(first_row) {
  if (stream_->release == nullptr)
    fail(Errc::invalid_argument, "{} has been read already. Make it again.", name_);
  check(stream_->get_schema(stream_.get(), schema_.get()));
}

std::vector<std::string> ArrowStream::names() const {
  if (std::string_view(schema_->format) != "+s") {
    fail(Errc::invalid_argument,
         "{} is one column, not a table. Pass a frame, or a dict of columns.", name_);
  }
  std::vector<std::string> names;
  for (const ArrowSchema* field : std::span(schema_->children, schema_->n_children))
    names.emplace_back(field->name != nullptr ? field->name : "");
  return names;
}

std::string_view ArrowStream::metadata(std::string_view key) const {
  return arrow_metadata(*schema_, key);
}

std::vector<ArrayColumn> ArrowStream::next_batch(std::span<const std::size_t> columns) {
  const bool has_rows = find_rows();
  if (std::exchange(has_begun_, true) && !has_rows) return {};
  const std::int64_t rows =
      has_rows ? std::min(array_->length - taken_, rows_for_batch(*array_)) : 0;
  ArrowSlots slots{static_cast<std::size_t>(rows), taken_};
  slots.enter(*array_);
  std::vector<ArrayColumn> batch;
  for (const std::size_t column : columns) {
    const ArrowSchema& field = *schema_->children[column];
    batch.push_back(
        read_arrow_column(field, has_rows ? *array_->children[column] : *array_, slots,
                          {name_, field.name != nullptr ? field.name : "", row_, array_}));
  }
  taken_ += rows;
  row_ += rows;
  return batch;
}

ArrayColumn ArrowStream::only_column(const std::string& name) {
  find_rows();
  taken_ = array_->length;
  ArrayColumn column = read_arrow_column(*schema_, *array_, {static_cast<std::size_t>(taken_)},
                                         {name_, name, row_, array_});
  if (find_rows()) {
    fail(Errc::limit_exceeded, "{}: column {} is too large for one piece. Pass an Arrow table.",
         name_, quote(name));
  }
  return column;
}

bool ArrowStream::find_rows() {
  while (!has_ended_ && taken_ == array_->length) {
    array_ = owned<ArrowArray>();
    taken_ = 0;
    check(stream_->get_next(stream_.get(), array_.get()));
    has_ended_ = array_->release == nullptr;
    if (has_ended_) *array_ = {};  // Only `release` is defined then.
  }
  return !has_ended_;
}

void ArrowStream::check(int status) const {
  if (status == 0) return;
  constexpr std::size_t bytes_max = 300;
  const char* text = stream_->get_last_error(stream_.get());
  const std::string cause = text != nullptr ? text : std::generic_category().message(status);
  fail(Errc::bad_format, "{} cannot be read from row {} on: {}.", name_, row_,
       printable(cause.substr(0, std::min(cause.find('\n'), bytes_max))));
}

}  // namespace shoal
