#include "runtime/tables/arrow_column.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/formats/dates.hpp"

namespace shoal {
namespace {

constexpr ArrowArray no_array{};

bool is_text(std::string_view format) { return format == "u" || format == "U" || format == "vu"; }

bool is_list(std::string_view format) {
  return format == "+l" || format == "+L" || format == "+vl" || format == "+vL" ||
         format.starts_with("+w:");
}

/// What a type that is not read is called, and what to do about it.
std::pair<std::string, std::string_view> describe_unread(std::string_view format) {
  const auto is = [&](auto... starts) { return (format.starts_with(starts) || ...); };
  if (is("tD", "ti")) return {"durations", "Convert them to numbers, such as seconds"};
  if (is("tt")) return {"times of day", "Convert them to numbers, or add their dates"};
  if (is("z", "Z", "vz", "w:")) return {"bytes", "Cast them to strings"};
  if (is("+s", "+m", "+u")) return {"structs, maps or unions", "Give each field its own column"};
  if (is("+r")) return {"run-end encoded values", "Decode them"};
  return {"values of Arrow's format " + quote(format), "Cast them to numbers or strings"};
}

std::int64_t index_at(char format, const ArrowArray& array, std::int64_t slot) {
  switch (format) {
    case 'c': return arrow_element<std::int8_t>(array, 1, slot);
    case 'C': return arrow_element<std::uint8_t>(array, 1, slot);
    case 's': return arrow_element<std::int16_t>(array, 1, slot);
    case 'S': return arrow_element<std::uint16_t>(array, 1, slot);
    case 'i': return arrow_element<std::int32_t>(array, 1, slot);
    case 'I': return arrow_element<std::uint32_t>(array, 1, slot);
    default: return arrow_element<std::int64_t>(array, 1, slot);
  }
}

/// In the lists and the strings whose format ends in a capital, offsets have 64 bits.
std::int64_t offset_at(std::string_view format, const ArrowArray& array, int buffer,
                       std::int64_t slot) {
  return format.ends_with('L') || format.ends_with('U')
             ? arrow_element<std::int64_t>(array, buffer, slot)
             : arrow_element<std::int32_t>(array, buffer, slot);
}

/// A view is a length and then up to 12 bytes; or a length, a prefix, a buffer and an offset.
std::string_view viewed_text(const ArrowArray& array, std::int64_t slot) {
  constexpr std::size_t inline_bytes_max = 12;
  const auto [length, prefix, buffer, offset] =
      arrow_element<std::array<std::uint32_t, 4>>(array, 1, slot);
  if (length <= inline_bytes_max)
    return {static_cast<const char*>(array.buffers[1]) + 16 * slot + 4, length};
  return {static_cast<const char*>(array.buffers[2 + buffer]) + offset, length};
}

/// None if it has 256 bits and needs over half of them.
std::optional<Int128> unscaled_decimal(const ArrowArray& array, int bits, std::int64_t slot) {
  if (bits == 32) return arrow_element<std::int32_t>(array, 1, slot);
  if (bits == 64) return arrow_element<std::int64_t>(array, 1, slot);
  if (bits == 128) return arrow_element<Int128>(array, 1, slot);
  const auto [low, high] = arrow_element<std::array<Int128, 2>>(array, 1, slot);
  return high == (low < 0 ? -1 : 0) ? std::optional(low) : std::nullopt;
}

class ColumnReader {
 public:
  ColumnReader(ArrowSlots slots, const ArrowOrigin& origin)
      : origin_(origin), rows_(slots.count), slots_(std::move(slots)) {
    column_.name = origin.column;
  }

  ArrayColumn read(const ArrowSchema& schema, const ArrowArray& array) {
    descend(schema, array);
    if (shape_.empty()) missing_ = std::move(slots_.missing);
    column_.values.rows = rows_;
    column_.values.type.shape = shape_;
    if (!missing_.empty()) column_.missing = Buffer::copy_of(std::span(missing_));
    return std::move(column_);
  }

 private:
  /// Follows dictionaries and lists down to the array that holds the values.
  void descend(const ArrowSchema& schema, const ArrowArray& array) {
    const std::string_view format = schema.format;
    // Such as pandas' periods, whose integers mean nothing without the extension.
    const std::string_view extension = arrow_metadata(schema, "ARROW:extension:name");
    if (!extension.empty() && !is_text(format) && !is_list(format))
      refuse_type("values of the extension type " + quote(extension), "Convert them");
    if (format == "n") return read_nulls();
    // A union or a run-end encoding has no buffer of nulls to read.
    if (format.starts_with('+') && !is_list(format)) refuse_format(format);
    slots_.enter(array);
    if (schema.dictionary != nullptr) {
      const ArrowArray& values = slots_.count > 0 ? *array.dictionary : no_array;
      look_up(format[0], array, values.length);
      return descend(*schema.dictionary, values);
    }
    refuse_gaps();
    if (!is_list(format)) return read_values(format, array);
    const ArrowArray& items = slots_.count > 0 ? *array.children[0] : no_array;
    open_lists(format, array);
    descend(*schema.children[0], items);
  }

  void look_up(char format, const ArrowArray& indices, std::int64_t entries) {
    std::vector<std::int64_t> picked(slots_.count);
    for (std::size_t i = 0; i < slots_.count; ++i) {
      if (!slots_.has(i)) continue;
      picked[i] = index_at(format, indices, slots_[i]);
      if (picked[i] < 0 || picked[i] >= entries)
        refuse(i, Errc::bad_format, "an index outside its dictionary. Fetch the data again");
    }
    slots_.first = 0;
    slots_.picked = std::move(picked);
  }

  /// Replaces each slot by those of its list's items.
  void open_lists(std::string_view format, const ArrowArray& array) {
    const bool is_fixed = format[1] == 'w';
    const bool is_view = format[1] == 'v';
    // Below 0 until a list is seen.
    std::int64_t length = is_fixed ? parse_integer<int>(format.substr(3)).value_or(0) : -1;
    const auto start_of = [&](std::size_t i) {
      return is_fixed ? slots_[i] * length : offset_at(format, array, 1, slots_[i]);
    };
    for (std::size_t i = 0; i < slots_.count && !is_fixed; ++i) {
      if (!slots_.has(i)) continue;
      const std::int64_t own = is_view ? offset_at(format, array, 2, slots_[i])
                                       : offset_at(format, array, 1, slots_[i] + 1) - start_of(i);
      if (length >= 0 && own != length) refuse_shape(i, "lists of several lengths");
      length = own;
    }
    const bool is_range = slots_.is_range() && (is_fixed || (slots_.missing.empty() && !is_view));
    const auto each = static_cast<std::size_t>(std::max<std::int64_t>(length, 0));
    ArrowSlots items{slots_.count * each, is_range && slots_.count > 0 ? start_of(0) : 0};
    items.picked.resize(is_range ? 0 : items.count);
    for (std::size_t i = 0; i < slots_.count; ++i) {
      if (is_range && slots_.has(i)) continue;
      for (std::size_t j = 0; j < each; ++j) {
        if (slots_.has(i)) {
          items.picked[i * each + j] = start_of(i) + static_cast<std::int64_t>(j);
        } else {
          items.mark_missing(i * each + j);
        }
      }
    }
    if (shape_.empty()) missing_ = std::move(slots_.missing);
    shape_.push_back(each);
    slots_ = std::move(items);
  }

  /// A whole row may be missing, but not a part of one.
  void refuse_gaps() const {
    for (std::size_t i = 0; !shape_.empty() && i < slots_.missing.size(); ++i) {
      if (!slots_.has(i) && (missing_.empty() || missing_[row_of(i)] == 0))
        refuse_shape(i, "a list with gaps");
    }
  }

  void read_nulls() {
    slots_.missing.assign(slots_.count, 1);
    refuse_gaps();
    if (!shape_.empty()) return convert<float>(DType::float32, [](std::size_t) { return 0.0F; });
    column_.values =
        Array::collect({DType::string}, rows_, [](std::size_t) { return std::string_view(); });
  }

  void read_values(std::string_view format, const ArrowArray& array) {
    if (is_text(format)) return read_strings(format, array);
    if (format.starts_with("td") || format.starts_with("ts")) return read_dates(format, array);
    if (format.starts_with("d:")) return read_decimals(format.substr(2), array);
    if (format == "_pli128") return read_decimals("39,0", array);  // Polars' Int128.
    switch (format.size() == 1 ? format[0] : '?') {
      case 'b':
        return convert<bool>(DType::boolean,
                             [&](std::size_t i) { return arrow_bit(array, 1, slots_[i]); });
      case 'c': return take<std::int8_t>(DType::int8, array);
      case 'C': return take<std::uint8_t>(DType::uint8, array);
      case 's': return take<std::int16_t>(DType::int16, array);
      case 'S': return take<std::uint16_t, std::int32_t>(DType::int32, array);
      case 'i': return take<std::int32_t>(DType::int32, array);
      case 'I': return take<std::uint32_t, std::int64_t>(DType::int64, array);
      case 'l': return take<std::int64_t>(DType::int64, array);
      case 'L': return read_unsigned(array);
      case 'e': return take<std::uint16_t>(DType::float16, array);
      case 'f': return take<float>(DType::float32, array);
      case 'g': return take<double>(DType::float64, array);
      default: refuse_format(format);
    }
  }

  void read_unsigned(const ArrowArray& array) {
    take<std::int64_t>(DType::int64, array);
    column_.is_unsigned = shape_.empty();
    const auto values = column_.values.bytes.as<std::int64_t>();
    for (std::size_t i = 0; i < slots_.count && !shape_.empty(); ++i) {
      if (slots_.has(i) && values[i] < 0)
        refuse(i, Errc::bad_number, "a value of 2^63 or more, which no feature holds. Convert it");
    }
  }

  void read_dates(std::string_view format, const ArrowArray& array) {
    constexpr std::int64_t day_seconds = 86'400;
    if (!shape_.empty()) refuse_type("lists of dates", "Give each date its own column");
    if (format == "tdD") {
      column_.time_digits = 0;
      return convert<std::int64_t>(DType::int64, [&](std::size_t i) {
        return day_seconds * arrow_element<std::int32_t>(array, 1, slots_[i]);
      });
    }
    // With or without a time zone, a timestamp counts from 1970 in UTC.
    const std::size_t unit = std::string_view("smun").find(format.substr(2, 1));
    if (unit == std::string_view::npos) refuse_format(format);
    column_.time_digits = 3 * static_cast<int>(unit);
    take<std::int64_t>(DType::int64, array);
  }

  /// `sizes` is "precision,scale", and then ",bits" unless there are 128.
  void read_decimals(std::string_view sizes, const ArrowArray& array) {
    sizes.remove_prefix(sizes.find(',') + 1);
    const std::size_t comma = sizes.find(',');
    const int scale = parse_integer<int>(sizes.substr(0, comma)).value_or(0);
    const int bits = comma == std::string_view::npos
                         ? 128
                         : parse_integer<int>(sizes.substr(comma + 1)).value_or(128);
    const auto refuse_long = [&](std::size_t i, DType dtype) {
      refuse(i, Errc::bad_number,
             fmt::format("a number with too many digits for {}. Cast it to strings, or to floats "
                         "to round it",
                         name_of(dtype)));
    };
    const auto unscaled = [&](std::size_t i, DType dtype) {
      const auto digits = unscaled_decimal(array, bits, slots_[i]);
      if (!digits) refuse_long(i, dtype);
      return digits.value_or(0);
    };
    if (scale <= 0) {
      return convert<std::int64_t>(DType::int64, [&](std::size_t i) {
        Int128 value = unscaled(i, DType::int64);
        for (int n = scale; n < 0 && value == static_cast<std::int64_t>(value); ++n) value *= 10;
        if (value != static_cast<std::int64_t>(value)) refuse_long(i, DType::int64);
        return static_cast<std::int64_t>(value);
      });
    }
    // Through text, the value is rounded once, and so is the one that a CSV of it gives.
    convert<double>(DType::float64, [&](std::size_t i) {
      Int128 digits = unscaled(i, DType::float64);
      const double value = parse_real(fmt::format("{}e-{}", digits, scale)).value_or(0);
      if (std::abs(value) < 0x1p53) return value;
      int left = scale;
      for (; left > 0 && digits % 10 == 0; --left) digits /= 10;
      if (left == 0 && static_cast<Int128>(value) != digits) refuse_long(i, DType::float64);
      return value;
    });
  }

  void read_strings(std::string_view format, const ArrowArray& array) {
    if (!shape_.empty()) refuse_type("lists of strings", "Join each list into one string");
    const auto text_at = [&](std::size_t i) -> std::string_view {
      if (!slots_.has(i)) return {};
      if (format == "vu") return viewed_text(array, slots_[i]);
      const auto* bytes = static_cast<const char*>(array.buffers[2]);
      return {bytes + offset_at(format, array, 1, slots_[i]),
              bytes + offset_at(format, array, 1, slots_[i] + 1)};
    };
    for (std::size_t i = 0; i < rows_; ++i) {
      if (!is_utf8(text_at(i)))
        refuse(i, Errc::bad_format, quote(text_at(i)) + ", which is not UTF-8. Decode it");
    }
    if (format == "vu" || !slots_.is_range() || rows_ == 0) {
      column_.values = Array::collect({DType::string}, rows_, text_at);
      return;
    }
    const Buffer offsets = Buffer::of<std::int64_t>(rows_ + 1);
    const auto ends = offsets.as<std::int64_t>();
    for (std::size_t i = 0; i <= rows_; ++i) ends[i] = offset_at(format, array, 1, slots_[i]);
    column_.values = {{DType::string}, rows_, share(array.buffers[2], ends.back()), offsets};
  }

  template <class Stored, class Held = Stored>
  void take(DType dtype, const ArrowArray& array) {
    if (std::is_same_v<Stored, Held> && slots_.is_range() && slots_.count > 0 &&
        reinterpret_cast<std::uintptr_t>(array.buffers[1]) % alignof(Stored) == 0) {
      column_.values.type.dtype = dtype;
      column_.values.bytes = share(static_cast<const Stored*>(array.buffers[1]) + slots_.first,
                                   slots_.count * sizeof(Stored));
      return;
    }
    convert<Held>(dtype, [&](std::size_t i) { return arrow_element<Stored>(array, 1, slots_[i]); });
  }

  template <class Held>
  void convert(DType dtype, const auto& value_at) {
    column_.values.type.dtype = dtype;
    column_.values.bytes = Buffer::of<Held>(slots_.count);
    const auto values = column_.values.bytes.as<Held>();
    for (std::size_t i = 0; i < slots_.count; ++i) values[i] = slots_.has(i) ? value_at(i) : Held{};
  }

  /// A load never writes to its columns.
  [[nodiscard]] Buffer share(const void* first, std::size_t bytes) const {
    return {{origin_.memory, static_cast<std::byte*>(const_cast<void*>(first))}, bytes};
  }

  [[nodiscard]] std::size_t row_of(std::size_t slot) const { return slot / (slots_.count / rows_); }

  [[noreturn]] void refuse(std::size_t slot, Errc code, std::string_view cause) const {
    fail(code, "{}, row {} (from 0): column {} holds {}, or name the others in columns=.",
         origin_.table, origin_.first_row + row_of(slot), quote(column_.name), cause);
  }

  [[noreturn]] void refuse_shape(std::size_t slot, std::string_view what) const {
    refuse(slot, Errc::type_mismatch,
           fmt::format("{}, but a feature has one shape. Pad the lists", what));
  }

  [[noreturn]] void refuse_type(std::string_view what, std::string_view remedy) const {
    fail(Errc::type_mismatch,
         "{}: column {} holds {}, which no feature can. {}, or name the others in columns=.",
         origin_.table, quote(column_.name), what, remedy);
  }

  [[noreturn]] void refuse_format(std::string_view format) const {
    const auto [what, remedy] = describe_unread(format);
    refuse_type(what, remedy);
  }

  const ArrowOrigin& origin_;
  std::size_t rows_;
  ArrowSlots slots_;
  std::vector<std::uint64_t> shape_;  // Of the lists opened so far.
  std::vector<char> missing_;         // By row, once a list is open.
  ArrayColumn column_;
};

}  // namespace

ArrayColumn read_arrow_column(const ArrowSchema& schema, const ArrowArray& array, ArrowSlots slots,
                              const ArrowOrigin& origin) {
  return ColumnReader(std::move(slots), origin).read(schema, array);
}

// A count of pairs, and then each key and value after its length.
std::string_view arrow_metadata(const ArrowSchema& schema, std::string_view key) {
  const char* next = schema.metadata;
  const auto take_number = [&] {
    std::uint32_t number = 0;
    std::memcpy(&number, std::exchange(next, next + sizeof number), sizeof number);
    return number;
  };
  const auto take_text = [&] {
    const std::size_t size = take_number();
    return std::string_view(std::exchange(next, next + size), size);
  };
  for (std::uint32_t pairs = next != nullptr ? take_number() : 0; pairs > 0; --pairs) {
    const bool is_wanted = take_text() == key;
    if (const std::string_view value = take_text(); is_wanted) return value;
  }
  return {};
}

}  // namespace shoal
