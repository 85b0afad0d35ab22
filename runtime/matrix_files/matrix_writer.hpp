#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "runtime/matrix/sink.hpp"
#include "runtime/matrix_files/matrix_metadata.hpp"

namespace shoal {

inline constexpr std::uint64_t block_size_max = 10'000;

struct MatrixTarget {
  std::filesystem::path path;
  MatrixFormat format = MatrixFormat::npy;
  std::uint64_t block_size = 1000;  ///< For the binary format.
  DType dtype = DType::float64;     ///< For .npy. The others hold float64.

  /// The format is the one named, else that of the path's extension, else `otherwise`.
  [[nodiscard]] static MatrixTarget choose(const std::filesystem::path& path,
                                           std::string_view format,
                                           std::optional<MatrixFormat> otherwise = {});

  /// Where to stage: beside the file, which is where there is room for its like.
  [[nodiscard]] std::filesystem::path directory() const { return absolute(path).parent_path(); }
};

/// A sink whose finish() replaces the target, and the metadata of the formats that have any.
/// Dropped before that, it changes nothing.
[[nodiscard]] std::unique_ptr<MatrixSink> write_matrix(const MatrixTarget& target,
                                                       std::uint64_t rows, std::uint64_t columns);

}  // namespace shoal
