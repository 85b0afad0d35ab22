#pragma once

#include <cstdint>
#include <filesystem>

namespace shoal {

/// The sum of the sizes of the files under it. A writer may remove some meanwhile.
[[nodiscard]] inline std::uint64_t directory_bytes(const std::filesystem::path& directory) {
  std::uint64_t sum = 0;
  std::error_code is_gone;
  for (const auto& entry : std::filesystem::directory_iterator(directory, is_gone)) {
    if (entry.is_directory(is_gone)) {
      if (!entry.is_symlink(is_gone)) sum += directory_bytes(entry.path());
    } else if (const std::uint64_t bytes = entry.file_size(is_gone); !is_gone) {
      sum += bytes;
    }
  }
  return sum;
}

}  // namespace shoal
