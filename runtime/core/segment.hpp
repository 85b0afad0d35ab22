#pragma once

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>

#include "runtime/core/segment_file.hpp"

namespace shoal {

/// In a file, each column is followed by one checksum for each block of it. Layout 1 has blocks of
/// 64 KiB, and layout 2 of one page, so that a row can be verified alone.
inline constexpr std::uint8_t segment_layout = 2;

/// Immutable bytes that hold many columns: a file, or memory.
struct Segment {
  std::uint64_t id = 0;             ///< 0 for a column that no store has taken yet.
  std::filesystem::path path = {};  ///< Empty in memory, where there are no checksums.
  std::uint64_t size = 0;
  std::shared_ptr<const std::byte> bytes = {};  ///< Null for a file that is not mapped whole.
  std::uint8_t layout = segment_layout;
  std::uint64_t columns = 0;  ///< That were written to its file. Layout 1 does not say.
  std::shared_ptr<const SegmentFile> file = {};  ///< Set by open().
  std::uint64_t ending = 0;                      ///< The file's last 8 bytes, as open() found them.
  mutable bool failed_checksum = false;          ///< Use it through std::atomic_ref.

  /// Opens `path`. Throws Errc::damaged unless it has `size` bytes.
  void open();

  /// The logarithm of a block's size.
  [[nodiscard]] unsigned block_shift() const { return layout == 1 ? 16 : 12; }

  /// The checksums that a column of this size has.
  [[nodiscard]] std::uint64_t blocks_in(std::uint64_t column_bytes) const {
    return path.empty() ? 0 : divide_up(column_bytes, std::uint64_t{1} << block_shift());
  }

  /// Covers the block's place too, so that a block in the wrong place counts as damage.
  [[nodiscard]] std::uint64_t checksum(std::string_view block, std::uint64_t offset) const;

  /// Whether a read has found damage in its file, or that has another size by now.
  [[nodiscard]] bool is_damaged() const;

  /// A file that is cut short reads as zeros to the end of that page, even where it was verified.
  void require_whole() const {
    if (file && std::memcmp(file->last_word(), &ending, sizeof ending) != 0) [[unlikely]]
      fail_damaged("it was cut short or overwritten");
  }

  [[noreturn]] void fail_damaged(std::string_view cause) const;
};

}  // namespace shoal
