#include "runtime/storage/log_file.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "runtime/core/error.hpp"
#include "runtime/core/mix.hpp"

namespace shoal {
namespace {

/// A frame's body has each record after its length, padded to a multiple of 8 bytes.
struct FrameHeader {
  std::uint64_t first = 0;
  std::uint64_t records = 0;  // None in an end mark.
  std::uint64_t body_bytes = 0;
  std::uint64_t body_checksum = 0;
  std::uint64_t checksum = 0;  // Covers its place too.

  [[nodiscard]] std::uint64_t due_checksum(std::uint64_t file, std::uint64_t offset) const {
    return XXH3_64bits_withSeed(this, offsetof(FrameHeader, checksum), mix(file) + offset);
  }
};

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

std::uint64_t checksum_of(std::string_view body) { return XXH3_64bits(body.data(), body.size()); }

std::optional<FrameHeader> header_at(std::string_view bytes, std::uint64_t file,
                                     std::uint64_t offset) {
  FrameHeader header;
  if (bytes.copy(reinterpret_cast<char*>(&header), sizeof header) < sizeof header ||
      header.checksum != header.due_checksum(file, offset)) {
    return std::nullopt;
  }
  return header;
}

/// The header of the frame that `bytes` start with, if all of that is there.
std::optional<FrameHeader> frame_at(std::string_view bytes, std::uint64_t file,
                                    std::uint64_t offset) {
  const auto header = header_at(bytes, file, offset);
  if (!header || header->records == 0) return std::nullopt;
  const std::string_view body = bytes.substr(sizeof(FrameHeader), header->body_bytes);
  const bool is_whole =
      body.size() == header->body_bytes && checksum_of(body) == header->body_checksum;
  return is_whole ? header : std::nullopt;
}

}  // namespace

bool LogFile::take_frames() {
  const std::string tail = file_.read_from(end_);
  std::string_view rest = tail;
  while (const auto header = frame_at(rest, number_, end_)) {
    const std::uint64_t bytes = sizeof(FrameHeader) + header->body_bytes;
    frames_.push_back({header->first, header->first + header->records - 1, end_, bytes});
    rest.remove_prefix(bytes);
    end_ += bytes;
  }
  for (std::size_t skipped = word_bytes; skipped < rest.size(); skipped += word_bytes) {
    if (header_at(rest.substr(skipped), number_, end_ + skipped)) return true;
  }
  return false;
}

void LogFile::scan() {
  // A frame that a writer finished during the first read is whole in the next.
  for (std::optional<std::uint64_t> stuck_at; take_frames(); stuck_at = end_) {
    if (stuck_at == end_)
      fail_damaged(file_.path(), fmt::format("the write at byte {} fails its checksum", end_));
  }
}

void LogFile::recover() const {
  file_.truncate(end_);
  file_.sync();
  write_end_mark();
}

void LogFile::write_end_mark() const noexcept try {
  FrameHeader mark;
  mark.checksum = mark.due_checksum(number_, end_);
  file_.write_at(end_, chars_of(std::span(&mark, 1)));
} catch (...) {  // NOLINT(bugprone-empty-catch): the frame is durable without it.
}

void LogFile::append(std::uint64_t first, std::span<const std::string_view> records) {
  std::string frame(sizeof(FrameHeader), '\0');
  for (const std::string_view record : records) {
    const std::uint64_t size = record.size();
    frame.append(chars_of(std::span(&size, 1))).append(record);
    frame.resize(round_up(frame.size(), word_bytes));
  }
  const std::string_view body = std::string_view(frame).substr(sizeof(FrameHeader));
  FrameHeader header{first, records.size(), body.size(), checksum_of(body)};
  header.checksum = header.due_checksum(number_, end_);
  std::memcpy(frame.data(), &header, sizeof header);

  try {
    file_.write_at(end_, frame);
  } catch (const Error&) {
    write_end_mark();
    throw;
  }
  try {
    file_.sync_data();
  } catch (const Error& error) {
    throw Error(Errc::outcome_unknown, error.what());
  }
  frames_.push_back({first, first + records.size() - 1, end_, frame.size()});
  end_ += frame.size();
  write_end_mark();
}

void LogFile::read(std::uint64_t first, std::uint64_t last, LogRows& rows,
                   std::int64_t& bytes_left) const {
  for (auto frame = std::ranges::lower_bound(frames_, first, {}, &Frame::last);
       frame != frames_.end() && frame->first <= last && bytes_left > 0; ++frame) {
    std::string bytes(frame->bytes, '\0');
    file_.read_at(frame->offset, bytes);
    if (!frame_at(bytes, number_, frame->offset)) {
      fail_damaged(file_.path(),
                   fmt::format("the write at byte {} fails its checksum", frame->offset));
    }
    std::size_t at = sizeof(FrameHeader);
    for (std::uint64_t version = frame->first; version <= std::min(frame->last, last); ++version) {
      std::uint64_t size = 0;
      bytes.copy(reinterpret_cast<char*>(&size), word_bytes, at);
      if (version >= first) rows.try_emplace(version, bytes, at + word_bytes, size);
      at += word_bytes + round_up(size, word_bytes);
    }
    bytes_left -= static_cast<std::int64_t>(frame->bytes);
  }
}

}  // namespace shoal
