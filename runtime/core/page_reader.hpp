#pragma once

#include <functional>
#include <memory>
#include <span>

#include "runtime/core/control.hpp"
#include "runtime/core/segment_file.hpp"

namespace shoal {

/// A read that bypasses the page cache starts and ends at multiples of this.
inline constexpr std::size_t disk_page_bytes = 4096;

/// Keeps a disk's queue full of small reads, through io_uring. Where the kernel forbids that, it
/// announces the reads to the page cache some way ahead, and takes them with pread. For one thread
/// at a time.
class PageReader {
 public:
  struct Read {
    const SegmentFile* segment;  ///< It has a file().
    std::uint64_t offset;        ///< A multiple of disk_page_bytes.
    std::size_t bytes;           ///< The rest of the last page is fetched too.
  };
  using Take = std::function<void(std::size_t read, const char* bytes)>;

  [[nodiscard]] static bool has_io_uring();

  PageReader();
  PageReader(const PageReader&) = delete;
  PageReader& operator=(const PageReader&) = delete;
  ~PageReader();

  /// Calls `take` once for each, in any order. Throws Errc::damaged if a file cannot supply one.
  void read(std::span<const Read> reads, Control& control, const Take& take);

 private:
  struct Ring;

  void read_in_turn(std::span<const Read> reads, Control& control, const Take& take) const;
  void read_through_ring(std::span<const Read> reads, std::size_t slot_bytes, Control& control,
                         const Take& take);

  Buffer memory_;
  std::unique_ptr<Ring> ring_;  // After the memory, because it waits for the reads in flight.
};

}  // namespace shoal
