#include "runtime/core/column.hpp"

#include <xxhash.h>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/mix.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

std::uint64_t block_checksum(std::string_view block, std::uint64_t segment_id,
                             std::uint64_t offset) {
  return XXH3_64bits_withSeed(block.data(), block.size(), mix(segment_id) + offset);
}

Extent::Extent(std::shared_ptr<const Segment> segment, std::uint64_t offset, std::uint64_t size)
    : segment_(std::move(segment)),
      offset_(offset),
      size_(size),
      block_verified_(segment_->path.empty() ? 0 : checksum_blocks(size)),
      blocks_left_(block_verified_.size()) {}

void Extent::verify(std::uint64_t first, std::uint64_t count) const {
  if (count == 0 || verified()) return;
  const std::size_t last = (first + count - 1) / checksum_block_bytes;
  for (std::size_t block = first / checksum_block_bytes; block <= last; ++block) {
    if (!block_verified_.at(block).load(std::memory_order_relaxed)) verify_block(block);
  }
}

void Extent::verify_block(std::size_t block) const {
  const std::uint64_t start = block * checksum_block_bytes;
  const std::string_view bytes(reinterpret_cast<const char*>(unverified_data()) + start,
                               std::min(checksum_block_bytes, size_ - start));
  std::uint64_t expected = 0;
  std::memcpy(&expected, unverified_data() + size_ + block * sizeof expected, sizeof expected);
  if (block_checksum(bytes, segment_->id, offset_ + start) != expected) {
    fail_damaged(segment_->path,
                 fmt::format("the block at byte {} fails its checksum", offset_ + start));
  }
  if (!block_verified_[block].exchange(true)) --blocks_left_;
}

Column::Column(const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  auto segment =
      std::make_shared<Segment>(Segment{.size = bytes.size(), .bytes = {owner, bytes.data()}});
  extent_ = std::make_shared<Extent>(std::move(segment), 0, bytes.size());
}

}  // namespace shoal
