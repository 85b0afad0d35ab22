#pragma once

#include <array>
#include <filesystem>
#include <string_view>

namespace shoal {

/// Formats that their own libraries read, through the Python package.
enum class ForeignFormat : std::uint8_t {
  none,
  parquet,
  feather,
  orc,
  delta_lake,
  iceberg,
  hudi,
  spreadsheet,
  numpy_array,
  numpy_archive,
  graphml,
  gexf,
  gml,
  pajek,
  networkx_edge_list
};

/// In that order: each one's name in Python, and in messages.
inline constexpr std::array<std::pair<const char*, const char*>, 15> foreign_format_names{{
    {"none", ""},
    {"parquet", "Parquet"},
    {"feather", "Feather"},
    {"orc", "ORC"},
    {"delta_lake", "Delta Lake"},
    {"iceberg", "Iceberg"},
    {"hudi", "Hudi"},
    {"spreadsheet", "a spreadsheet"},
    {"numpy_array", "a NumPy array"},
    {"numpy_archive", "a NumPy archive"},
    {"graphml", "GraphML"},
    {"gexf", "GEXF"},
    {"gml", "GML"},
    {"pajek", "Pajek"},
    {"networkx_edge_list", "NetworkX edge list"},
}};

[[nodiscard]] inline std::string_view name_of(ForeignFormat format) {
  return foreign_format_names.at(static_cast<std::size_t>(format)).second;
}

/// By the first bytes of a file, once it is decompressed.
[[nodiscard]] ForeignFormat foreign_format_of_bytes(std::string_view head);

/// Of a file, of a directory that holds one table, or of a sheet or an array as in
/// "book.xlsx#Edges". A numpy_array is one array, and a numpy_archive several. It never reads
/// from a pipe.
[[nodiscard]] ForeignFormat foreign_format_at(const std::filesystem::path& path);

}  // namespace shoal
