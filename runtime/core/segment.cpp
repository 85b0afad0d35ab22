#include "runtime/core/segment.hpp"

#include <xxhash.h>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/core/mix.hpp"

namespace shoal {

void Segment::open() {
  file = SegmentFile::open(path, size);
  bytes = {file, file->bytes()};
  guard_mapped_reads([&] { std::memcpy(&ending, file->last_word(), sizeof ending); });
}

std::uint64_t Segment::checksum(std::string_view block, std::uint64_t offset) const {
  const std::uint64_t seed = mix(id) + offset;
  if (layout == 1) return XXH3_64bits_withSeed(block.data(), block.size(), seed);
  // With a seed, XXH3 would first derive a secret, which is slow beside so small a block.
  return XXH3_64bits(block.data(), block.size()) ^ mix(seed);
}

bool Segment::is_damaged() const {
  std::error_code is_missing;
  return std::atomic_ref(failed_checksum) || (!path.empty() && file_size(path, is_missing) != size);
}

void Segment::fail_damaged(std::string_view cause) const {
  std::atomic_ref(failed_checksum).store(true);
  shoal::fail_damaged(path, cause);
}

}  // namespace shoal
