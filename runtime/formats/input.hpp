#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/core/observer.hpp"

namespace shoal {

class Decoder;

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// A file to read. If it is only a copy, messages name what it was made from.
struct SourceFile {
  std::filesystem::path path;
  std::filesystem::path original;
  bool is_sheet = false;  ///< The original is a spreadsheet's sheet, and this its text.

  SourceFile(const std::convertible_to<std::filesystem::path> auto& file) : path(file) {}
  SourceFile(std::filesystem::path copy, std::filesystem::path of, bool of_sheet)
      : path(std::move(copy)), original(std::move(of)), is_sheet(of_sheet) {}

  [[nodiscard]] const std::filesystem::path& shown() const {
    return original.empty() ? path : original;
  }
};

/// The bytes of a file, read once from start to end. Compression (gzip, bzip2, xz, zstd, lz4) and
/// a zip or tar archive of one file are undone, whatever the file is called. "-" is standard input.
class Input {
 public:
  Input(const SourceFile& file, const Observer& observer);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  /// Safe to print.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_sheet() const { return is_sheet_; }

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
  bool is_sheet_;
  std::unique_ptr<Decoder> decoder_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool ended_ = false;
};

}  // namespace shoal
