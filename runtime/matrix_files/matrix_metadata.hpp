#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

enum class MatrixFormat : std::uint8_t { text, mm, csv, binary, binary_cell, npy };

/// As `--format` spells them.
inline constexpr std::array<std::string_view, 6> matrix_format_names{
    "text", "mm", "csv", "binary", "binary-cell", "npy"};

[[nodiscard]] MatrixFormat matrix_format_named(std::string_view name);

/// The format that a file's extension stands for, if any.
[[nodiscard]] std::optional<MatrixFormat> matrix_format_of(const std::filesystem::path& path);

/// SystemDS's `.mtd`: a JSON file beside a matrix. What it leaves out, or gives as -1, is empty
/// here.
struct MatrixMetadata {
  MatrixFormat format = MatrixFormat::text;
  std::optional<std::uint64_t> rows = {};
  std::optional<std::uint64_t> columns = {};
  std::optional<std::uint64_t> nonzeros = {};
  std::optional<std::uint64_t> block_size = {};

  // For CSV.
  bool header = false;
  char separator = ',';
  bool fill = true;
  double fill_value = 0;
  std::vector<std::string> missing = {};  ///< Cells that stand for NaN.

  [[nodiscard]] static std::filesystem::path path_for(const std::filesystem::path& matrix);

  /// That of the matrix at `path`, if it has any.
  [[nodiscard]] static std::optional<MatrixMetadata> read(const std::filesystem::path& matrix);

  /// With no key that SystemDS would refuse.
  [[nodiscard]] std::string to_json() const;
};

}  // namespace shoal
