#pragma once

#include <filesystem>
#include <limits>
#include <memory>
#include <optional>

#include "runtime/core/buffer_pool.hpp"

namespace shoal {

class File;

struct SpillPolicy {
  std::uint64_t memory_bytes = std::numeric_limits<std::uint64_t>::max();
  std::filesystem::path directory = {};  ///< Where the rest goes.
};

/// Holds rows until they are needed. Rows are packed into slabs of huge
/// pages, because faulting in small ones would cost as much as parsing. Past the budget, slabs are
/// mapped from a file with no name, which therefore cannot outlive the process.
class StagingArea {
 public:
  explicit StagingArea(SpillPolicy policy) : policy_(std::move(policy)) {}

  /// A copy of `bytes`, to be read only. It may outlive this object.
  [[nodiscard]] Buffer keep(std::span<const std::byte> bytes);

  [[nodiscard]] std::uint64_t kept_bytes() const { return kept_bytes_; }

  /// For an area that never spills: later copies share no memory with earlier ones. With a `pool`,
  /// they reuse that memory once it is free.
  void start_afresh(std::optional<BufferPool> pool) {
    slab_ = {};
    used_ = 0;
    pool_ = std::move(pool);
  }

 private:
  void start_slab(std::size_t bytes);

  SpillPolicy policy_;
  std::uint64_t kept_bytes_ = 0;
  std::uint64_t memory_used_ = 0;
  std::shared_ptr<File> file_;
  std::uint64_t slab_offset_ = 0;  // In the file.
  std::optional<BufferPool> pool_;
  Buffer slab_;
  std::size_t used_ = 0;
};

}  // namespace shoal
