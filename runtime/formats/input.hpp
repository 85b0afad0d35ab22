#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/core/observer.hpp"

namespace shoal {

/// The bytes of a file, read once from start to end. Compression (gzip, bzip2, xz, zstd, lz4) and
/// a zip or tar archive of one file are undone, whatever the file is called.
class Input {
 public:
  Input(const std::filesystem::path& path, const Observer& observer);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  /// The path, safe to print.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// The unread bytes: at least `bytes` of them, unless the file ends first.
  /// Earlier views become invalid.
  std::string_view peek(std::size_t bytes);

  void skip(std::size_t bytes) { start_ += bytes; }
  void skip_byte_order_mark() { skip(peek(3).starts_with("\xEF\xBB\xBF") ? 3 : 0); }

 private:
  struct Decoder;

  std::string name_;
  std::unique_ptr<Decoder> decoder_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool ended_ = false;
};

}  // namespace shoal
