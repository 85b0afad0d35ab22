#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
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
  /// Of a file: its last 8 bytes, as they were when it was mapped.
  std::optional<std::uint64_t> ending = {};
  mutable bool failed_checksum = false;  ///< Use it through std::atomic_ref.

  /// Whether a read has found damage in its file, or that has another size by now.
  [[nodiscard]] bool is_damaged() const;

  [[nodiscard]] std::uint64_t read_ending() const {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.get() + size - sizeof word, sizeof word);
    return word;
  }

  /// A file that is cut short reads as zeros to the end of that page, even where it was verified.
  void require_whole() const {
    if (ending && read_ending() != *ending) [[unlikely]]
      fail_damaged("it was cut short or overwritten");
  }

  [[noreturn]] void fail_damaged(std::string_view cause) const;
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

  /// For a column that no store has taken, it lasts only as long as this.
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
        unverified_(extent.verified() ? nullptr : &extent) {
    extent.segment()->require_whole();
  }

  [[nodiscard]] bool empty() const { return data_ == nullptr; }

  [[nodiscard]] const T* range(std::size_t first, std::size_t count) const {
    if (unverified_ != nullptr) [[unlikely]] {
      unverified_->verify(first * sizeof(T), count * sizeof(T));
    }
    return data_ + first;
  }

  [[nodiscard]] const T& operator[](std::size_t i) const { return *range(i, 1); }

  /// `i` may be out of range, and the column empty.
  void prefetch(std::size_t i) const {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data_) + i * sizeof(T);
    prefetch_line(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  const T* data_ = nullptr;
  const Extent* unverified_ = nullptr;
};

/// An immutable array. Copies share it, and keep its segment alive.
class Column {
 public:
  Column() = default;
  explicit Column(std::shared_ptr<const Extent> extent) : extent_(std::move(extent)) {}
  explicit Column(const Buffer& buffer) : Column(buffer.read_only(), buffer.size()) {}

  template <class T>
  explicit Column(std::vector<T> values) {
    if (values.empty()) return;
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    const auto bytes = std::as_bytes(std::span(*owner));
    *this = Column({owner, bytes.data()}, bytes.size());
  }

  /// Null if the column is empty.
  [[nodiscard]] const Extent* extent() const { return extent_.get(); }
  [[nodiscard]] bool empty() const { return !extent_; }
  [[nodiscard]] bool is_stored() const { return !extent_ || extent_->segment()->id != 0; }
  [[nodiscard]] std::uint64_t bytes() const { return extent_ ? extent_->size() : 0; }

  /// The same column, whose blocks are verified again as they are read.
  [[nodiscard]] Column unverified() const;

  /// Throws Errc::damaged unless all of it is as it was written, even if it passed before.
  void verify_again() const;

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
  Column(std::shared_ptr<const std::byte> bytes, std::size_t size);

  std::shared_ptr<const Extent> extent_;
};

}  // namespace shoal
