#pragma once

#include <iconv.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace shoal {

/// Turns text in another encoding into UTF-8, a piece at a time.
class Decoder {
 public:
  /// `file` is for messages.
  Decoder(const std::string& encoding, std::string file);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { iconv_close(converter_); }

  /// Appends the text of `bytes`. A character may go on in the next piece, unless `is_last`.
  void decode(std::string_view bytes, bool is_last, std::string& text);

 private:
  iconv_t converter_;
  std::string encoding_;
  std::string file_;
  std::string pending_;
  std::uint64_t lines_ = 0;
};

}  // namespace shoal
