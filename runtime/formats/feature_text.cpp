#include "runtime/formats/feature_text.hpp"

#include <fmt/format.h>

#include <array>

#include "runtime/core/bfloat16.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal {
namespace {

bool parse_element(std::string_view word, DType dtype, bool decimal_comma, std::byte* element) {
  if (dtype <= DType::float64) {
    const auto real = parse_real(word, decimal_comma);
    return real && store_number(*real, dtype, element);
  }
  std::optional<std::int64_t> integer = parse_integer<std::int64_t>(word);
  if (!integer && dtype == DType::boolean) {
    integer = word == "t" || word == "f" ? word == "t" : parse_boolean(word);
  }
  return integer && store_number(*integer, dtype, element);
}

template <class Stored, class Shown = Stored>
std::string format_elements(std::string_view bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    Stored value{};
    std::memcpy(&value, &bytes[at], sizeof value);
    fmt::format_to(std::back_inserter(text), "{}{}", at == 0 ? "" : " ", static_cast<Shown>(value));
  }
  return text;
}

}  // namespace

std::optional<bool> parse_boolean(std::string_view text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  return std::nullopt;
}

bool parse_feature_text(std::string_view text, const ValueType& type, std::string& bytes,
                        bool decimal_comma) {
  if (type.is_string()) {
    bytes = text;
    return true;
  }
  bytes.clear();
  std::array<char, sizeof(double)> element{};
  for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
    if (!parse_element(word, type.dtype, decimal_comma,
                       reinterpret_cast<std::byte*>(element.data()))) {
      return false;
    }
    bytes.append(element.data(), size_of(type.dtype));
  }
  return bytes.size() == type.row_bytes();
}

std::string format_feature_text(std::string_view bytes, const ValueType& type) {
  switch (type.dtype) {
    case DType::bfloat16: return format_elements<BFloat16, float>(bytes);
    case DType::float16: return format_elements<_Float16, float>(bytes);
    case DType::float32: return format_elements<float>(bytes);
    case DType::float64: return format_elements<double>(bytes);
    case DType::int8: return format_elements<std::int8_t, int>(bytes);
    case DType::int16: return format_elements<std::int16_t>(bytes);
    case DType::int32: return format_elements<std::int32_t>(bytes);
    case DType::int64: return format_elements<std::int64_t>(bytes);
    case DType::uint8: return format_elements<std::uint8_t, int>(bytes);
    case DType::boolean: return format_elements<std::uint8_t, bool>(bytes);
    case DType::string: break;
  }
  return std::string(bytes);
}

Feature parse_declaration(std::string_view text) {
  const std::size_t equals = text.rfind('=');
  std::string type(text.substr(equals + 1));
  const bool is_int8 = type.ends_with(Feature::int8_suffix);
  if (is_int8) type.resize(type.size() - Feature::int8_suffix.size());
  std::ranges::replace_if(type, [](char c) { return c == '[' || c == ',' || c == ']'; }, ' ');
  std::string_view words = type;
  bool valid = equals != std::string_view::npos;
  Feature feature{std::string(text.substr(0, equals)), {}};
  feature.is_int8 = is_int8;
  if (valid && !is_int8 && words == "date") return Feature::date(feature.name);
  if (valid) feature.type.dtype = dtype_named(take_word(words));
  for (std::string_view word = take_word(words); valid && !word.empty(); word = take_word(words)) {
    const auto extent = parse_integer<std::uint64_t>(word);
    valid = extent && !feature.type.is_string();
    feature.type.shape.push_back(extent.value_or(0));
  }
  if (!valid) {
    fail(Errc::invalid_argument,
         "{} declares no feature. Write it like x=float32[100], label=int64, born=date, "
         "name=string or 'x=float32[100] as int8'.",
         quote(text));
  }
  return feature;
}

}  // namespace shoal
