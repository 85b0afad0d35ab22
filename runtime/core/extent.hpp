#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/core/segment.hpp"

namespace shoal {

/// A range of a segment. In a file, each block is fetched and verified when it is first read, and
/// all the rest once many have been. While the files exceed memory, only some columns are read
/// whole, and a block is fetched and verified again in each SegmentFile::paging_period().
/// Thread-safe.
class Extent {
 public:
  /// With bulk `access`, it has a mapping of its own if memory is short, which ends with it.
  Extent(std::shared_ptr<const Segment> segment, std::uint64_t offset, std::uint64_t size,
         File::Access access = File::Access::random);
  Extent(const Extent&) = delete;
  Extent& operator=(const Extent&) = delete;
  ~Extent();

  /// For a column that no store has taken, it lasts only as long as this.
  [[nodiscard]] const std::shared_ptr<const Segment>& segment() const { return segment_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// Throws Errc::out_of_memory if it has to be mapped, and there is no room.
  [[nodiscard]] const std::byte* unverified_data() const {
    return blocks_ ? mapped_data() : segment_->bytes.get() + offset_;
  }

  [[nodiscard]] bool verified() const {
    return !blocks_ || whole_in_.load(std::memory_order_relaxed) == SegmentFile::paging_period();
  }

  /// Throws Errc::damaged, naming the file, unless these bytes are as they were written.
  void verify(std::uint64_t first, std::uint64_t count) const;

  /// The same for a copy of whole blocks from byte `first` on, which was read from the file.
  void verify_copy(std::uint64_t first, std::string_view copy) const;

  /// Starts to fetch the block of a byte that will be read, which may be out of range.
  void start_fetching(std::uint64_t byte) const;

 private:
  struct Blocks;

  [[nodiscard]] const std::byte* mapped_data() const;
  [[nodiscard]] bool passes(std::uint64_t block, const char* bytes) const;
  [[noreturn]] void fail_at(std::uint64_t block) const;
  /// Returns the first block that fails, or `end`.
  [[nodiscard]] std::uint64_t verify_blocks(std::uint64_t begin, std::uint64_t end) const;
  [[nodiscard]] bool needs_fetching() const;
  void verify_rest_if_due() const;

  std::shared_ptr<const Segment> segment_;
  std::uint64_t offset_;
  std::uint64_t size_;
  std::unique_ptr<Blocks> blocks_;                   // None in memory.
  mutable std::atomic<std::uint64_t> whole_in_ = 0;  // The period in which all were verified.
};

}  // namespace shoal
