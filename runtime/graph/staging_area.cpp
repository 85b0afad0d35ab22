#include "runtime/graph/staging_area.hpp"

#include "runtime/core/file.hpp"

namespace shoal {

void StagingArea::start_slab(std::size_t bytes) {
  constexpr std::size_t slab_bytes_max = std::size_t{64} << 20;
  used_ = 0;
  // Slabs of one size fit each other's places in the pool.
  const std::size_t usual = pool_ ? 4 * mebibyte : std::min(4 * slab_.size(), slab_bytes_max);
  const std::size_t size = std::max(bytes, usual);
  if (!file_ && size <= policy_.memory_bytes - memory_used_) {
    slab_ = pool_ ? pool_->take(size) : Buffer::allocate(size);
    memory_used_ += size;
    return;
  }
  slab_offset_ += file_ ? slab_.size() : 0;
  if (!file_) file_ = File::temporary(policy_.directory);
  const std::size_t mapped = round_up(std::max(bytes, slab_bytes_max), huge_page_bytes);
  slab_ = file_->map(slab_offset_, mapped);
}

Buffer StagingArea::keep(std::span<const std::byte> bytes) {
  if (bytes.empty()) return {};
  if (used_ + bytes.size() > slab_.size()) start_slab(bytes.size());
  Buffer kept = slab_.slice(used_, bytes.size());
  if (file_) {
    // Through the mapping, a full disk would be a signal and not an error.
    file_->write_at(slab_offset_ + used_, chars_of(bytes));
  } else {
    std::ranges::copy(bytes, kept.data());
  }
  used_ += round_up(bytes.size(), cache_line_bytes);
  kept_bytes_ += bytes.size();
  return kept;
}

}  // namespace shoal
