#include "runtime/core/column.hpp"

#include <xxhash.h>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/mapped_reads.hpp"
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
    segment_->fail_damaged(fmt::format("the block at byte {} fails its checksum", offset_ + start));
  }
  if (!block_verified_[block].exchange(true)) --blocks_left_;
}

bool Segment::is_damaged() const {
  std::error_code is_missing;
  return std::atomic_ref(failed_checksum) || (!path.empty() && file_size(path, is_missing) != size);
}

void Segment::fail_damaged(std::string_view cause) const {
  std::atomic_ref(failed_checksum).store(true);
  shoal::fail_damaged(path, cause);
}

Column::Column(std::shared_ptr<const std::byte> bytes, std::size_t size) {
  if (size == 0) return;
  // In one allocation, because a small write makes hundreds of columns.
  struct Alone {
    Segment segment;
    Extent extent;

    explicit Alone(Segment own)
        : segment(std::move(own)), extent({std::shared_ptr<void>(), &segment}, 0, segment.size) {}
  };
  const auto alone = std::make_shared<Alone>(Segment{.size = size, .bytes = std::move(bytes)});
  extent_ = {alone, &alone->extent};
}

Column Column::unverified() const {
  if (!extent_ || extent_->segment()->path.empty()) return *this;
  return Column(std::make_shared<Extent>(extent_->segment(), extent_->offset(), extent_->size()));
}

void Column::verify_again() const {
  guard_mapped_reads([&] { std::ignore = unverified().all<std::byte>(); });
}

}  // namespace shoal
