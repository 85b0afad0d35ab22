#include "runtime/formats/npy.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <map>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t header_bytes_max = std::size_t{1} << 20;

/// What follows `'key':` in the header's Python dictionary, with no spaces.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const std::size_t at = header.find(label);
  return at == std::string_view::npos ? "" : header.substr(at + label.size());
}

}  // namespace

bool is_npy(Input& input) { return input.peek(magic.size()).starts_with(magic); }

std::string npy_header(const ValueType& type, std::uint64_t rows) {
  std::string fields =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                  name_of(type.dtype)[0], size_of(type.dtype), rows, fmt::join(type.shape, ", "));
  const std::size_t prefix_bytes = magic.size() + 4;
  fields.resize(round_up(prefix_bytes + fields.size() + 1, 64) - prefix_bytes, ' ');
  fields.back() = '\n';
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(fields.size()),
                     static_cast<char>(fields.size() >> 8)} +
         fields;
}

NpyReader::NpyReader(Input& input) : input_(input) {
  const char major = take(magic.size() + 2)[magic.size()];
  std::uint32_t header_bytes = 0;
  take(major == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
  if (major < 1 || major > 3 || header_bytes > header_bytes_max) {
    fail(Errc::bad_format, "{} has a damaged header, or a .npy version after 3.", input.name());
  }
  header_bytes_ = magic.size() + (major == 1 ? 4 : 6) + header_bytes;
  std::string header(take(header_bytes));
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  parse_header(header);
}

void NpyReader::parse_header(std::string_view header) {
  static const std::map<std::string_view, DType> dtypes{
      {"f2", DType::float16}, {"f4", DType::float32}, {"f8", DType::float64}, {"i1", DType::int8},
      {"i2", DType::int16},   {"i4", DType::int32},   {"i8", DType::int64},   {"u1", DType::uint8},
      {"b1", DType::boolean}, {"u2", DType::int32},   {"u4", DType::int64},   {"u8", DType::int64}};
  std::string_view descr = value_of(header, "descr");
  descr = descr.substr(0, descr.find(','));
  const auto dtype = descr.size() == 5 ? dtypes.find(descr.substr(2, 2)) : dtypes.end();
  if (dtype == dtypes.end()) {
    fail(Errc::unsupported, "{} holds the NumPy type {}. Save it as floats, integers or bools.",
         input_.name(), quote(descr));
  }
  type_.dtype = dtype->second;
  big_endian_ = descr[1] == '>';
  stored_size_ = static_cast<std::size_t>(descr[3] - '0');
  is_widened_ = descr[2] == 'u' && stored_size_ > 1;

  const std::string_view order = value_of(header, "fortran_order");
  std::string_view shape = value_of(header, "shape");
  bool valid = shape.starts_with('(') && (order.starts_with("True") || order.starts_with("False"));
  if (valid) shape = shape.substr(1, shape.find(')') - 1);
  for (const std::string& extent :
       std::vector<std::string>(absl::StrSplit(absl::string_view(shape.data(), shape.size()),
                                               absl::ByAnyChar(",L"), absl::SkipEmpty()))) {
    const auto size = parse_integer<std::uint64_t>(extent);
    valid = valid && size;
    type_.shape.push_back(size.value_or(0));
  }
  if (!valid || type_.shape.empty()) {
    fail(Errc::bad_format, "{} has a damaged header, or holds one value and no rows.",
         input_.name());
  }
  fortran_order_ = order.starts_with("True") && type_.shape.size() > 1;
  rows_ = type_.shape.front();
  type_.shape.erase(type_.shape.begin());
  if (type_.row_bytes() == 0 || type_.row_bytes() > feature_row_bytes_max) {
    fail(Errc::limit_exceeded, "{} has rows of {}, but a row holds from 1 byte to {}.",
         input_.name(), type_.to_string(), format_bytes(feature_row_bytes_max));
  }
}

std::string_view NpyReader::take(std::uint64_t bytes) {
  const std::string_view available = input_.peek(bytes);
  if (available.size() < bytes) {
    fail(Errc::bad_format, "{} is shorter than its header says. Copy or save it again.",
         input_.name());
  }
  input_.skip(bytes);
  return available.substr(0, bytes);
}

std::string NpyReader::to_c_order(std::string_view bytes) const {
  const std::size_t size = stored_size_;
  std::string sorted(bytes.size(), '\0');
  for (std::size_t element = 0; element < stored_row_bytes() / size; ++element) {
    std::size_t reversed = 0;  // The element's place in a row with its indices reversed.
    std::size_t rest = element;
    for (auto extent = type_.shape.rbegin(); extent != type_.shape.rend(); ++extent) {
      reversed = reversed * *extent + rest % *extent;
      rest /= *extent;
    }
    for (std::size_t row = 0; row < rows_; ++row) {
      bytes.copy(&sorted[row * stored_row_bytes() + element * size], size,
                 (reversed * rows_ + row) * size);
    }
  }
  return sorted;
}

std::string NpyReader::widened(std::string_view bytes) const {
  const std::size_t size = size_of(type_.dtype);
  std::string wide(bytes.size() / stored_size_ * size, '\0');
  for (std::size_t i = 0; i < wide.size() / size; ++i) {
    bytes.copy(&wide[i * size], stored_size_, i * stored_size_);
    if ((wide[(i + 1) * size - 1] & 0x80) != 0) {
      fail(Errc::bad_number, "{} has a value of 2^63 or more, which no feature holds.",
           input_.name());
    }
  }
  return wide;
}

void NpyReader::for_each_chunk(const std::function<void(std::uint64_t, const ArrayView&)>& visit) {
  const std::size_t row_bytes = stored_row_bytes();
  // In Fortran order, no row is complete before the end.
  const std::uint64_t chunk_rows =
      fortran_order_ ? std::min(rows_, ~std::uint64_t{0} / row_bytes)
                     : std::min<std::size_t>(feature_row_bytes_max / row_bytes, 1U << 20);
  std::uint64_t first = 0;
  do {
    const std::uint64_t rows = std::min(chunk_rows, rows_ - first);
    std::string_view bytes = take(rows * row_bytes);
    std::string converted;
    if (fortran_order_ || big_endian_) {
      converted = fortran_order_ ? to_c_order(bytes) : std::string(bytes);
      for (std::size_t i = 0; big_endian_ && i < converted.size(); i += stored_size_) {
        std::reverse(&converted[i], &converted[i + stored_size_]);
      }
      bytes = converted;
    }
    if (is_widened_) bytes = converted = widened(bytes);
    visit(first, {type_, rows, bytes.data()});
    first += rows;
  } while (first < rows_);
  if (!input_.peek(1).empty()) {
    fail(Errc::bad_format, "{} is longer than its header says. Save one array in each file.",
         input_.name());
  }
}

}  // namespace shoal
