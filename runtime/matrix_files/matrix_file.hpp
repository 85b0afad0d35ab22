#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <atomic>
#include <memory>
#include "runtime/core/observer.hpp"
#include "runtime/matrix/cutter.hpp"
#include "runtime/matrix_files/matrix_metadata.hpp"

namespace shoal {

inline constexpr std::uint64_t default_block_size = 1000;

/// A matrix in a file, or in a directory of parts. It holds no file open between calls.
struct MatrixFile {
  std::filesystem::path path;
  std::vector<std::filesystem::path> files = {};  ///< The parts in order of name, or `path` alone.
  MatrixFormat format = MatrixFormat::text;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t block_size = default_block_size;
  bool is_float32 = false;
  std::optional<MatrixMetadata> metadata = {};
  std::optional<bool> header = {};  ///< The user's word on a CSV file's first row.
  bool may_round = false;  ///< The user accepts that a CSV file's large integers lose digits.
  bool is_copy = false;    ///< Its one file is a copy of `path`, which only messages use.
  bool is_sheet = false;

  /// The non-zeros of the binary blocks read so far.
  std::shared_ptr<std::atomic<std::uint64_t>> tally =
      std::make_shared<std::atomic<std::uint64_t>>();

  /// Finds the format and the size. The contents decide the format, then the metadata, then the
  /// name.
  [[nodiscard]] static MatrixFile open(const std::filesystem::path& path,
                                       std::optional<bool> header, const Observer& observer);

  /// Reads every value, or notes where it is. An error gives the file, the place and the cause.
  void read(Cutter& to, const Observer& observer, bool is_original = false) const;

  /// Call once the values that read() left where they are have been fetched too.
  void verify() const;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::uint64_t stored_bytes() const;
};

/// Bounds on the non-zeros that a reader saw, to hold against the metadata.
struct NonzeroBounds {
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

}  // namespace shoal
