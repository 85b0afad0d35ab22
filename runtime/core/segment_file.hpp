#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "runtime/core/file.hpp"

namespace shoal {

/// An immutable file of columns. It outlives its name, and a process opens each file once.
///
/// A fault in its mapping fetches one page, so a few reads cost little. Once it is read in bulk, a
/// fault fetches huge pages, unless the process's files are larger than its memory. Thread-safe.
class SegmentFile {
 public:
  /// Throws Errc::damaged unless it has `size` bytes, which are at least 8.
  [[nodiscard]] static std::shared_ptr<const SegmentFile> open(const std::filesystem::path& path,
                                                               std::uint64_t size);

  SegmentFile(std::unique_ptr<File> file, std::uint64_t size, std::uint64_t identity);
  SegmentFile(const SegmentFile&) = delete;
  SegmentFile& operator=(const SegmentFile&) = delete;
  ~SegmentFile();

  /// Whether the open segments take over three quarters of the memory limit, or cannot be mapped.
  [[nodiscard]] static bool exceed_memory() { return exceed_memory_.load(relaxed); }

  /// While they do, this grows each time that a quarter of the memory has been fetched page by
  /// page. A page that was read in an earlier period may have been evicted.
  [[nodiscard]] static std::uint64_t paging_period() { return paging_period_.load(relaxed); }
  static void count_fetched(std::uint64_t bytes);

  /// While they do, columns that are read whole share three eighths of the memory. This takes some
  /// of that until the result is dropped, or gives null.
  [[nodiscard]] static std::shared_ptr<void> reserve_memory(std::uint64_t bytes);

  /// The same in every process, and for no other file.
  [[nodiscard]] std::uint64_t identity() const { return identity_; }

  /// All of it, or null if `ulimit -v` leaves no room for that.
  [[nodiscard]] const std::byte* bytes() const { return whole_.data(); }
  [[nodiscard]] const std::byte* last_word() const { return last_word_.data(); }

  /// Null for a small file, which is only read through bytes(). Reads must be of whole pages.
  [[nodiscard]] const File* file() const { return file_.get(); }
  /// Whether reads of file() bypass the page cache.
  [[nodiscard]] bool is_direct() const { return is_direct_; }

  /// A mapping of its own for any range. It needs file().
  [[nodiscard]] Buffer map(std::uint64_t offset, std::uint64_t bytes, File::Access access) const;

  [[nodiscard]] bool reads_ahead() const { return reads_ahead_.load(relaxed); }
  /// Says that one of its columns is being read whole. After a few of those, it reads ahead.
  void count_bulk_read() const;

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  static void weigh_against_memory();
  void start_reading_ahead() const;

  static inline std::atomic<bool> exceed_memory_ = false;
  static inline std::atomic<std::uint64_t> paging_period_ = 1;

  std::unique_ptr<File> file_;
  std::uint64_t size_;
  std::uint64_t identity_;
  Buffer whole_;
  Buffer last_word_;
  bool is_direct_ = false;
  mutable std::atomic<bool> reads_ahead_ = false;
  mutable std::atomic<std::uint32_t> bulk_reads_ = 0;
};

/// Starts to fetch the pages of a mapped range, of at most 128 KiB, and does not wait for them.
void start_fetching(const std::byte* first, std::size_t bytes);

}  // namespace shoal
