#include "runtime/formats/decoder.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cerrno>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// Python's spellings are the ones that users know.
std::string iconv_name(const std::string& encoding) {
  return absl::StrReplaceAll(lowercase(encoding),
                             {{"latin-", "latin"}, {"-le", "le"}, {"-be", "be"}, {"-sig", ""}});
}

}  // namespace

Decoder::Decoder(const std::string& encoding, std::string file)
    : converter_(iconv_open("UTF-8", iconv_name(encoding).c_str())),
      encoding_(encoding),
      file_(std::move(file)) {
  if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
    fail(Errc::invalid_argument,
         "--encoding {} is not known. Usual ones are utf-16, cp1252, latin-1 and gb18030; "
         "`iconv -l` lists all.",
         quote(encoding));
  }
}

void Decoder::decode(std::string_view bytes, bool is_last, std::string& text) {
  pending_ += bytes;
  char* from = pending_.data();
  std::size_t unread = pending_.size();
  for (int cause = E2BIG; cause == E2BIG;) {
    const std::size_t start = text.size();
    std::size_t room = 2 * unread + 16;
    text.resize(start + room);
    char* to = &text[start];
    cause = iconv(converter_, &from, &unread, &to, &room) == std::size_t(-1) ? errno : 0;
    text.resize(text.size() - room);
    lines_ += std::ranges::count(std::string_view(text).substr(start), '\n');
    if (cause == EILSEQ || (cause == EINVAL && is_last)) {
      fail(Errc::bad_format, "{}:{}: this is not text in {}. Pass another --encoding.", file_,
           lines_ + 1, quote(encoding_));
    }
  }
  pending_.erase(0, pending_.size() - unread);
}

}  // namespace shoal
