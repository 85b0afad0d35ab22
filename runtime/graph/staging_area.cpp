#include "runtime/graph/staging_area.hpp"

namespace shoal {

Buffer StagingArea::keep(std::span<const std::byte> bytes) {
  constexpr std::size_t slab_bytes_max = std::size_t{64} << 20;
  if (bytes.empty()) return {};
  if (used_ + bytes.size() > slab_.size()) {
    slab_ = Buffer::allocate(std::max(bytes.size(), std::min(4 * slab_.size(), slab_bytes_max)));
    used_ = 0;
  }
  const Buffer kept = slab_.slice(used_, bytes.size());
  std::ranges::copy(bytes, kept.data());
  used_ += round_up(bytes.size(), cache_line_bytes);
  return kept;
}

}  // namespace shoal
