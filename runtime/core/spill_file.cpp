#include "runtime/core/spill_file.hpp"

#include <fcntl.h>
#include <xxhash.h>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/page_reader.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// Smaller chunks share their pages, and are not worth a call to release.
constexpr std::uint64_t released_bytes_min = 64 << 10;

}  // namespace

SpillFile::Chunk SpillFile::append(std::string_view bytes) {
  if (bytes.empty()) return {};
  const std::size_t unit = bytes.size() >= released_bytes_min ? disk_page_bytes : 1;
  const Chunk chunk{round_up(size_, unit), bytes.size(), XXH3_64bits(bytes.data(), bytes.size())};
  file_->write_at(chunk.offset, bytes);
  size_ = round_up(chunk.offset + chunk.bytes, unit);
  return chunk;
}

void SpillFile::read(const Chunk& chunk, std::span<char> into) const {
  if (chunk.bytes == 0) return;
  file_->read_at(chunk.offset, into);
  if (XXH3_64bits(into.data(), into.size()) == chunk.checksum) return;
  fail(Errc::io_error, "Rows that were set aside in {} came back changed. Check that disk.",
       printable(directory_.string()));
}

void SpillFile::release(const Chunk& chunk) const {
  if (chunk.bytes < released_bytes_min) return;
  // A hole takes about as long as writing a megabyte, and a wide table has thousands of chunks.
  if (chunk.bytes < mebibyte && free_disk_bytes(directory_) > 2 * size_) return;
  fallocate(file_->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(chunk.offset),
            static_cast<off_t>(round_up(chunk.bytes, disk_page_bytes)));
}

}  // namespace shoal
