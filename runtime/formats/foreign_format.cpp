#include "runtime/formats/foreign_format.hpp"

#include <algorithm>
#include <fstream>
#include <string>

#include "runtime/core/text.hpp"
#include "runtime/formats/input.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Foreign = ForeignFormat;

constexpr std::size_t head_bytes = 4096;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

ForeignFormat table_format(std::string_view head) {
  if (head.starts_with("PAR1\x15")) return Foreign::parquet;
  if (head.starts_with("ARROW1\0\0"sv)) return Foreign::feather;
  return head.starts_with("ORC") && contains(head, "\0"sv) ? Foreign::orc : Foreign::none;
}

ForeignFormat binary_format(std::string_view head) {
  if (head.starts_with("\x93NUMPY")) return Foreign::numpy_array;
  // Microsoft's compound file, which an .xls is, and so is any workbook with a password.
  return head.starts_with("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1") ? Foreign::spreadsheet
                                                              : Foreign::none;
}

bool ends_with_python_dict(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  const std::size_t brace = line.find('{');
  if (brace == std::string_view::npos || brace < 4 || !line.ends_with('}')) return false;
  return contains(" ,;|\t", line.substr(brace - 1, 1)) &&
         (line[brace + 1] == '}' || line[brace + 1] == '\'');
}

std::string_view without_indent(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

ForeignFormat graph_format(std::string_view head) {
  for (std::string_view rest = without_indent(head); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    const bool is_gml_preface = line.starts_with("Creator ") || line.starts_with("Version ");
    if (line[0] == '#' || line[0] == '%' || is_gml_preface) {
      rest = without_indent(rest.substr(line.size()));
      continue;
    }
    if (line[0] == '<' && contains(rest, "<graphml")) return Foreign::graphml;
    if (line[0] == '<' && contains(rest, "<gexf")) return Foreign::gexf;
    const std::string lower = lowercase(line);
    if (lower.starts_with("*vertices") || lower.starts_with("*network")) return Foreign::pajek;
    if (rest.starts_with("graph") && without_indent(rest.substr(5)).starts_with('['))
      return Foreign::gml;
    return ends_with_python_dict(line) ? Foreign::networkx_edge_list : Foreign::none;
  }
  return Foreign::none;
}

std::string first_bytes(const fs::path& file) {
  std::string head(head_bytes, '\0');
  std::ifstream in(file, std::ios::binary);
  head.resize(in.read(head.data(), head_bytes).gcount());
  return head;
}

std::string last_bytes(const fs::path& file) {
  constexpr std::uintmax_t tail_bytes = 256 << 10;
  std::string tail(std::min(file_size(file), tail_bytes), '\0');
  const auto size = static_cast<std::streamsize>(tail.size());
  std::ifstream(file, std::ios::binary).seekg(-size, std::ios::end).read(tail.data(), size);
  return tail;
}

/// A zip archive starts with its first file. It ends with all their names, and then their count.
ForeignFormat zip_format(const fs::path& file, std::string_view head) {
  constexpr std::size_t name_size_at = 26;
  constexpr std::size_t name_at = 30;
  constexpr std::size_t count_at = 10;
  if (!head.starts_with("PK\3\4") || head.size() < name_at) return Foreign::none;
  const std::string_view name = head.substr(name_at, static_cast<std::uint8_t>(head[name_size_at]));
  const std::string tail = last_bytes(file);
  if (name.ends_with(".npy")) {
    const std::size_t end = std::min(tail.rfind("PK\5\6"), tail.size() - count_at);
    return tail.substr(end + count_at, 2) == "\1\0"sv ? Foreign::numpy_array
                                                      : Foreign::numpy_archive;
  }
  const bool is_ods = name == "mimetype" && contains(head, "opendocument.spreadsheet");
  return is_ods || contains(tail, "xl/workbook.") ? Foreign::spreadsheet : Foreign::none;
}

/// As in book.xlsx#Edges, which names a sheet, or graph.npz#x.
ForeignFormat format_of_member(const std::string& path) {
  for (std::size_t at = path.rfind('#'); at != std::string::npos && at > 0;
       at = path.rfind('#', at - 1)) {
    if (!fs::is_regular_file(path.substr(0, at))) continue;
    const Foreign format = foreign_format_at(path.substr(0, at));
    if (format == Foreign::numpy_array || format == Foreign::numpy_archive)
      return Foreign::numpy_archive;
    return format == Foreign::spreadsheet ? format : Foreign::none;
  }
  return Foreign::none;
}

bool is_partition(const fs::path& directory) {
  return contains(directory.filename().string(), "=");
}

/// Such a table keeps the files of its older versions, and only its log says which count.
ForeignFormat logged_table_around(const fs::path& path) {
  fs::path root = canonical(is_directory(path) ? path : absolute(path).parent_path());
  while (is_partition(root)) root = root.parent_path();
  if (is_directory(root / "_delta_log")) return Foreign::delta_lake;
  if (is_directory(root / ".hoodie")) return Foreign::hudi;
  const fs::path metadata = (root.filename() == "data" ? root.parent_path() : root) / "metadata";
  std::error_code is_absent;
  for (const fs::path& file : fs::directory_iterator(metadata, is_absent)) {
    if (file.string().ends_with(".metadata.json")) return Foreign::iceberg;
  }
  return Foreign::none;
}

ForeignFormat format_of_parts(const fs::path& directory) {
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || (name.starts_with('_') && !is_partition(entry))) continue;
    Foreign format = Foreign::none;
    if (entry.is_regular_file()) format = table_format(first_bytes(entry));
    if (entry.is_directory() && is_partition(entry)) format = format_of_parts(entry);
    if (format != Foreign::none) return format;
  }
  return Foreign::none;
}

}  // namespace

ForeignFormat foreign_format_of_bytes(std::string_view head) {
  for (const Foreign format : {table_format(head), binary_format(head)}) {
    if (format != Foreign::none) return format;
  }
  return graph_format(head);
}

ForeignFormat foreign_format_at(const fs::path& path) try {
  if (!exists(path)) return format_of_member(path.string());
  const bool is_folder = is_directory(path);
  if (!is_folder && !is_regular_file(path)) return Foreign::none;
  const std::string head = is_folder ? "" : first_bytes(path);
  const Foreign table = is_folder ? format_of_parts(path) : table_format(head);
  if (is_folder || table != Foreign::none) {
    const Foreign logged = logged_table_around(path);
    return logged == Foreign::none ? table : logged;
  }
  for (const Foreign format : {binary_format(head), zip_format(path, head)}) {
    if (format != Foreign::none) return format;
  }
  const Observer nobody;
  Input input(path, nobody);
  input.skip_byte_order_mark();
  return graph_format(input.peek(head_bytes).substr(0, head_bytes));
} catch (const std::runtime_error&) {
  return Foreign::none;  // Reading it will say what is wrong.
}

}  // namespace shoal
