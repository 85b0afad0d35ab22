#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/core/buffer.hpp"

namespace shoal {

/// Immutable bytes that hold many columns: a mapped file, or memory.
struct Segment {
  std::uint64_t id = 0;             ///< 0 for a column that no store has taken yet.
  std::filesystem::path path = {};  ///< Empty in memory, where there are no checksums.
  std::uint64_t size = 0;
  std::shared_ptr<const std::byte> bytes = {};
};

/// In a file, an extent is followed by one checksum for each block of this size.
inline constexpr std::size_t checksum_block_bytes = std::size_t{64} << 10;

constexpr std::size_t checksum_blocks(std::size_t bytes) {
  return (bytes + checksum_block_bytes - 1) / checksum_block_bytes;
}

/// Covers the block's place too, so that a block in the wrong place counts as damage.
[[nodiscard]] std::uint64_t block_checksum(std::string_view block, std::uint64_t segment_id,
                                           std::uint64_t offset);

/// A range of a segment. It remembers which of its blocks have been verified. Thread-safe.
class Extent {
 public:
  Extent(std::shared_ptr<const Segment> segment, std::uint64_t offset, std::uint64_t size);

  [[nodiscard]] const std::shared_ptr<const Segment>& segment() const { return segment_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::byte* unverified_data() const { return segment_->bytes.get() + offset_; }
  [[nodiscard]] bool verified() const { return blocks_left_.load(std::memory_order_relaxed) == 0; }

  /// Throws Errc::damaged, naming the file, unless these bytes are as they were written.
  void verify(std::uint64_t first, std::uint64_t count) const;

 private:
  void verify_block(std::size_t block) const;

  std::shared_ptr<const Segment> segment_;
  std::uint64_t offset_;
  std::uint64_t size_;
  mutable std::vector<std::atomic<bool>> block_verified_;
  mutable std::atomic<std::size_t> blocks_left_;
};

/// Typed access to a column, for the length of one call. Values are verified as they are read;
/// once the whole column is, that costs one well-predicted branch.
template <class T>
class ColumnView {
 public:
  ColumnView() = default;
  explicit ColumnView(const Extent& extent)
      : data_(reinterpret_cast<const T*>(extent.unverified_data())),
        unverified_(extent.verified() ? nullptr : &extent) {}

  [[nodiscard]] bool empty() const { return data_ == nullptr; }

  [[nodiscard]] const T* range(std::size_t first, std::size_t count) const {
    if (unverified_ != nullptr) [[unlikely]] {
      unverified_->verify(first * sizeof(T), count * sizeof(T));
    }
    return data_ + first;
  }

  [[nodiscard]] const T& operator[](std::size_t i) const { return *range(i, 1); }

  void prefetch(std::size_t i) const { prefetch_line(data_ + i); }

 private:
  const T* data_ = nullptr;
  const Extent* unverified_ = nullptr;
};

/// An immutable array. Copies share it, and keep its segment alive.
class Column {
 public:
  Column() = default;
  explicit Column(std::shared_ptr<const Extent> extent) : extent_(std::move(extent)) {}
  explicit Column(const Buffer& buffer)
      : Column(std::make_shared<Buffer>(buffer), buffer.as<const std::byte>()) {}

  template <class T>
  explicit Column(std::vector<T> values) {
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    *this = Column(owner, std::as_bytes(std::span(*owner)));
  }

  /// Null if the column is empty.
  [[nodiscard]] const Extent* extent() const { return extent_.get(); }
  [[nodiscard]] bool empty() const { return !extent_; }
  [[nodiscard]] bool is_stored() const { return !extent_ || extent_->segment()->id != 0; }
  [[nodiscard]] std::uint64_t bytes() const { return extent_ ? extent_->size() : 0; }

  template <class T>
  [[nodiscard]] ColumnView<T> view() const {
    return extent_ ? ColumnView<T>(*extent_) : ColumnView<T>();
  }

  /// Verifies the whole column and returns it.
  template <class T>
  [[nodiscard]] std::span<const T> all() const {
    const std::size_t count = bytes() / sizeof(T);
    return {view<T>().range(0, count), count};
  }

 private:
  Column(const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes);

  std::shared_ptr<const Extent> extent_;
};

}  // namespace shoal
