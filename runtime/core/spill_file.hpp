#pragma once

#include <filesystem>
#include <memory>

#include "runtime/core/file.hpp"

namespace shoal {

/// Chunks that wait on disk to be read in another order. The file has no name, so it cannot outlive
/// the process. One thread appends, and any may read.
class SpillFile {
 public:
  struct Chunk {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t checksum = 0;
  };

  explicit SpillFile(const std::filesystem::path& directory)
      : directory_(directory), file_(File::temporary(directory)) {}

  [[nodiscard]] Chunk append(std::string_view bytes);

  /// Call after each batch of chunks. Dirty pages count against a container's memory and cannot be
  /// reclaimed, so it waits for the last batch to reach the disk, and starts on this one.
  void end_batch() const { file_->start_sync(); }

  /// Fills `into`, which has the chunk's size. Throws Errc::io_error unless it is as it was
  /// written.
  void read(const Chunk& chunk, std::span<char> into) const;

  /// Gives its space back, where that is worth the time. Call it after the last append. The chunk
  /// cannot be read again.
  void release(const Chunk& chunk) const;

 private:
  std::filesystem::path directory_;
  std::shared_ptr<File> file_;
  std::uint64_t size_ = 0;
};

}  // namespace shoal
