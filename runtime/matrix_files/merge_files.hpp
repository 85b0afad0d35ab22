#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/matrix/matrix_merge.hpp"

namespace shoal {

/// docs/matrices.md describes each member, under the name of its flag.
struct MergeRequest {
  std::filesystem::path target;
  std::vector<std::filesystem::path> parts = {};  ///< An empty path is a worker that has no result.
  std::filesystem::path original = {};
  bool accumulate = false;
  std::string on_conflict = "error";
  std::string format = {};
  std::optional<std::uint64_t> block_size = {};
  std::optional<bool> header = {};
  std::string memory = {};
  std::size_t threads = 0;
};

/// Merges the parts into the target, which is replaced only on success. If no part is left but the
/// original itself, that is the result: nothing is written, and nothing returned.
std::optional<MergeSummary> merge_matrix_files(const MergeRequest& request, MergeSettings settings);

}  // namespace shoal
