#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/core/observer.hpp"

namespace shoal {

class Decoder;

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The bytes of a file, read once from start to end. Compression (gzip, bzip2, xz, zstd, lz4) and
/// a zip or tar archive of one file are undone, whatever the file is called. "-" is standard input.
class Input {
 public:
  Input(const std::filesystem::path& path, const Observer& observer);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  /// The path, safe to print.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// From here on, gives the text in UTF-8. With no encoding, the bytes stay as they are.
  void decode_from(const std::string& encoding);

  /// The unread bytes: at least `bytes` of them, unless the file ends first.
  /// Earlier views become invalid.
  std::string_view peek(std::size_t bytes);

  void skip(std::size_t bytes) { start_ += bytes; }
  void skip_byte_order_mark() { skip(peek(3).starts_with(byte_order_mark) ? 3 : 0); }

 private:
  struct Unpacker;

  std::unique_ptr<Unpacker> unpacker_;
  std::string name_;
  std::unique_ptr<Decoder> decoder_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool ended_ = false;
};

}  // namespace shoal
