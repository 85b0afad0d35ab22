#include "runtime/formats/gunzip_reader.hpp"

#include <poll.h>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr std::size_t block_bytes = std::size_t{256} << 10;

}  // namespace

void fail_unpacking(std::string_view file, const char* cause) {
  fail(Errc::bad_format, "{} is cut short or damaged ({}). Fetch or pack it again.",
       printable(file), printable(cause != nullptr ? cause : "it cannot be unpacked"));
}

GunzipReader::GunzipReader(const std::filesystem::path& path, const Observer& observer)
    : file_(File::stream(path)),
      observer_(observer),
      stage_("Reading " + name()),
      raw_(block_bytes) {
  if (is_directory(file_.path()))
    fail(Errc::invalid_argument, "{} is a directory. Name the files in it.", name());
}

std::string GunzipReader::name() const { return printable(file_.path().string()); }

std::size_t GunzipReader::read_raw() {
  constexpr int wait_ms = 20;
  std::size_t filled = 0;
  do {
    pollfd readable{file_.descriptor(), POLLIN, 0};
    do {
      observer_.poll();
    } while (::poll(&readable, 1, wait_ms) <= 0);
    const std::size_t count = file_.read(std::span(raw_).subspan(filled));
    if (count == 0) break;
    filled += count;
  } while (filled < 2);  // Enough to recognise gzip.
  bytes_read_ += filled;
  observer_.progress(stage_, bytes_read_, file_.size());
  stream_.next_in = reinterpret_cast<Bytef*>(raw_.data());
  stream_.avail_in = static_cast<uInt>(filled);
  return filled;
}

std::string_view GunzipReader::next() {
  if (inflated_.empty()) {
    const bool is_first = bytes_read_ == 0;
    const std::string_view bytes(raw_.data(), read_raw());
    if (!is_first || !bytes.starts_with("\x1F\x8B")) return bytes;
    inflated_.resize(block_bytes);
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  observer_.poll();
  stream_.next_out = reinterpret_cast<Bytef*>(inflated_.data());
  stream_.avail_out = block_bytes;
  while (stream_.avail_out == block_bytes) {
    if (stream_.avail_in == 0 && read_raw() == 0) {
      if (at_member_end_) break;
      fail_unpacking(file_.path().string(), "it ends too soon");
    }
    if (at_member_end_) inflateReset(&stream_);
    const int status = inflate(&stream_, Z_NO_FLUSH);
    at_member_end_ = status == Z_STREAM_END;
    if (status != Z_OK && !at_member_end_) fail_unpacking(file_.path().string(), stream_.msg);
  }
  return {inflated_.data(), block_bytes - stream_.avail_out};
}

}  // namespace shoal
