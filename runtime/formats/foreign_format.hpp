#pragma once

#include <filesystem>
#include <string_view>

namespace shoal {

// Formats that their own libraries read, through the Python package. Each function gives the name
// of one, such as "Parquet" or "GraphML", or nothing. shoal/_foreign.py knows the same names.

/// By the first bytes of a file, once it is decompressed.
[[nodiscard]] std::string_view foreign_format_of_bytes(std::string_view head);

/// Of a file, of a directory that holds one table, or of a sheet or an array as in
/// "book.xlsx#Edges". "a NumPy array" is one array, and "a NumPy archive" several. It never reads
/// from a pipe.
[[nodiscard]] std::string_view foreign_format_at(const std::filesystem::path& path);

}  // namespace shoal
