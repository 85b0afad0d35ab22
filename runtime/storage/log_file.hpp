#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/core/file.hpp"

namespace shoal {

/// Records by version.
using LogRows = std::map<std::uint64_t, std::string>;

/// One file of a log: frames, each of which holds the records of one sync. See docs/storage.md.
///
/// A frame's header is written only once all before it is durable. So a frame that is not whole is
/// a torn tail if no header follows it, and damage if one does.
class LogFile {
 public:
  /// `number` is in its name, and seeds its checksums. `flags` are those of open(2).
  LogFile(const std::filesystem::path& path, std::uint64_t number, int flags)
      : file_(path, flags), number_(number) {}

  /// Finds the frames beyond those that it knows. Works beside a writer. Throws Errc::damaged.
  void scan();

  /// For the writer, after a scan: removes a torn tail, and makes the rest durable.
  void recover() const;

  /// Adds the records of `first` and the versions after it, durably. After Errc::outcome_unknown
  /// they may be there or not; after any other error they are not.
  void append(std::uint64_t first, std::span<const std::string_view> records);

  /// Adds those from `first` to `last` to `rows`, while `bytes_left` lasts.
  void read(std::uint64_t first, std::uint64_t last, LogRows& rows, std::int64_t& bytes_left) const;

  /// Both are 0 if it is empty.
  [[nodiscard]] std::uint64_t first() const { return frames_.empty() ? 0 : frames_.front().first; }
  [[nodiscard]] std::uint64_t last() const { return frames_.empty() ? 0 : frames_.back().last; }

  [[nodiscard]] std::uint64_t bytes() const { return end_; }

 private:
  struct Frame {
    std::uint64_t first;
    std::uint64_t last;
    std::uint64_t offset;
    std::uint64_t bytes;
  };

  /// Takes the whole frames that follow. Returns whether a header lies beyond them.
  [[nodiscard]] bool take_frames();

  /// Vouches for the last frame, until the next one takes its place.
  void write_end_mark() const noexcept;

  File file_;
  std::uint64_t number_;
  std::vector<Frame> frames_;
  std::uint64_t end_ = 0;
};

}  // namespace shoal
