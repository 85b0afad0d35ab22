#pragma once

#include <zlib.h>

#include <string>
#include <vector>

#include "runtime/core/file.hpp"
#include "runtime/core/observer.hpp"

namespace shoal {

/// A file's bytes, inflated if they are gzip. libarchive 3.6 would ignore gzip's checksum, and
/// zlib's gzread would wait on a stalled pipe where Ctrl-C cannot reach it.
class GunzipReader {
 public:
  GunzipReader(const std::filesystem::path& path, const Observer& observer);
  GunzipReader(const GunzipReader&) = delete;
  GunzipReader& operator=(const GunzipReader&) = delete;
  ~GunzipReader() { inflateEnd(&stream_); }

  [[nodiscard]] std::string name() const;

  /// The next bytes, valid until the next call. Empty at the end.
  [[nodiscard]] std::string_view next();

 private:
  [[nodiscard]] std::size_t read_raw();

  File file_;
  const Observer& observer_;
  std::string stage_;
  std::uint64_t bytes_read_ = 0;
  std::vector<char> raw_;
  std::vector<char> inflated_;  // Empty unless the file is gzip.
  z_stream stream_{};
  bool at_member_end_ = false;
};

[[noreturn]] void fail_unpacking(std::string_view file, const char* cause);

}  // namespace shoal
