#include "runtime/matrix_files/matrix_metadata.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <algorithm>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// Real files end an object with a comma, which JSON forbids.
void blank_trailing_commas(std::string& text) {
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_quoted && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && text[i] == ',') {
      const std::size_t next = text.find_first_not_of(" \t\r\n", i + 1);
      if (next != std::string::npos && (text[next] == '}' || text[next] == ']')) text[i] = ' ';
    }
  }
}

class MetadataFields {
 public:
  explicit MetadataFields(const std::filesystem::path& path) : name_(printable(path.string())) {
    constexpr std::uint64_t bytes_max = std::uint64_t{1} << 20;
    const File file(path, O_RDONLY);
    if (file.size() > bytes_max)
      fail(Errc::limit_exceeded, "{} is over 1 MiB, too much for metadata.", name_);
    std::string text = file.read_all();
    blank_trailing_commas(text);
    try {
      const auto parsed = nlohmann::json::parse(text);
      if (!parsed.is_object()) fail(Errc::bad_format, "{} is not a JSON object.", name_);
      for (const auto& field : parsed.items()) keep(lowercase(field.key()), field.value());
    } catch (const nlohmann::json::exception& error) {
      fail(Errc::bad_format, "{} is not JSON: {}.", name_,
           printable(std::string_view(error.what()).substr(0, 200)));
    }
  }

  [[nodiscard]] std::vector<std::string> list(const std::string& key) const {
    return values_.contains(key) ? values_.at(key) : std::vector<std::string>();
  }

  [[nodiscard]] std::string text(const std::string& key, const std::string& otherwise) const {
    if (!values_.contains(key)) return otherwise;
    if (values_.at(key).size() != 1) refuse(key, "one value");
    return values_.at(key)[0];
  }

  [[nodiscard]] std::optional<std::uint64_t> count(const std::string& key) const {
    const std::string value = text(key, "-1");
    const auto number = parse_integer<std::uint64_t>(value);
    if (!number && value != "-1") refuse(key, "a whole number from -1");
    return number;
  }

  [[nodiscard]] bool flag(const std::string& key, bool otherwise) const {
    const std::string value = lowercase(text(key, otherwise ? "true" : "false"));
    if (value != "true" && value != "false") refuse(key, "true or false");
    return value == "true";
  }

  [[noreturn]] void refuse(const std::string& key, std::string_view wanted,
                           Errc code = Errc::bad_format) const {
    fail(code, "{}: \"{}\" is {}, but must be {}.", name_, key, quote_list(list(key)), wanted);
  }

 private:
  void keep(const std::string& key, const nlohmann::json& value) {
    if (value.is_null()) return;
    std::vector<std::string>& values = values_[key];
    for (const nlohmann::json& item : value) {  // A lone value is a list of itself.
      if (item.is_primitive())
        values.push_back(item.is_string() ? item.get<std::string>() : item.dump());
    }
  }

  std::string name_;
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace

MatrixFormat matrix_format_named(std::string_view name) {
  return static_cast<MatrixFormat>(choose("The format", name, matrix_format_names));
}

std::optional<MatrixFormat> matrix_format_of(const std::filesystem::path& path) {
  using enum MatrixFormat;
  static const std::map<std::string, MatrixFormat> formats{
      {".txt", text}, {".ijv", text},   {".text", text},     {".mtx", mm}, {".mm", mm},
      {".csv", csv},  {".bin", binary}, {".binary", binary}, {".npy", npy}};
  const auto found = formats.find(lowercase(path.extension().string()));
  return found == formats.end() ? std::nullopt : std::optional(found->second);
}

std::filesystem::path MatrixMetadata::path_for(const std::filesystem::path& matrix) {
  return (matrix.has_filename() ? matrix : matrix.parent_path()).string() + ".mtd";
}

std::optional<MatrixMetadata> MatrixMetadata::read(const std::filesystem::path& matrix) {
  if (!exists(path_for(matrix))) return std::nullopt;
  const MetadataFields fields(path_for(matrix));
  if (lowercase(fields.text("data_type", "matrix")) != "matrix")
    fields.refuse("data_type", "matrix", Errc::unsupported);
  const std::string format = lowercase(
      fields.text("format", matrix_format_of(matrix) == MatrixFormat::csv ? "csv" : "text"));
  if (std::ranges::count(matrix_format_names, format) == 0) {
    fields.refuse("format", "text, mm, csv or binary", Errc::unsupported);
  }
  MatrixMetadata metadata;
  metadata.format = matrix_format_named(format);
  metadata.rows = fields.count("rows");
  metadata.columns = fields.count("cols");
  metadata.nonzeros = fields.count("nnz");
  metadata.block_size = fields.count("rows_in_block");
  if (fields.count("cols_in_block") != metadata.block_size &&
      !fields.list("cols_in_block").empty()) {
    fields.refuse("cols_in_block", "the same as \"rows_in_block\"");
  }
  const std::string separator = fields.text("sep", ",");
  if (separator.size() != 1 || separator.find_first_of("\"\r\n") == 0)
    fields.refuse("sep", "one character");
  metadata.separator = separator[0];
  metadata.header = fields.flag("header", false);
  metadata.fill = fields.flag("fill", true);
  const auto fill_value = parse_real(fields.text("default", "0"));
  if (!fill_value) fields.refuse("default", "a number");
  metadata.fill_value = *fill_value;
  metadata.missing = fields.list("nastrings");
  return metadata;
}

std::string MatrixMetadata::to_json() const {
  nlohmann::ordered_json fields;
  fields["data_type"] = "matrix";
  fields["value_type"] = "double";
  fields["rows"] = rows.value_or(0);
  fields["cols"] = columns.value_or(0);
  if (block_size) {
    fields["rows_in_block"] = *block_size;
    fields["cols_in_block"] = *block_size;
  }
  fields["nnz"] = nonzeros.value_or(0);
  fields["format"] = format == MatrixFormat::binary_cell
                         ? "binary"
                         : matrix_format_names.at(static_cast<std::size_t>(format));
  if (format == MatrixFormat::csv) {
    fields["header"] = header;
    fields["sep"] = std::string(1, separator);
  }
  fields["created"] = fmt::format("{:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(std::time(nullptr)));
  return fields.dump(4) + "\n";
}

}  // namespace shoal
