#include "actors/net/channel.hpp"

#include <capnp/serialize.h>
#include <kj/debug.h>
#include <algorithm>
#include <cstring>

namespace shoal {
namespace {

constexpr std::size_t word_bytes = sizeof(capnp::word);
// Progress shows at least this often.
constexpr std::size_t slice_bytes = std::size_t{2} << 20;

/// A frame starts with the number of segments less one, and their sizes in words.
constexpr std::size_t table_bytes_for(std::size_t segments) {
  return (segments / 2 + 1) * word_bytes;
}

}  // namespace

class Channel::Reader final : public capnp::FlatArrayMessageReader {
 public:
  Reader(const Buffer& frame, std::shared_ptr<Received> received)
      // A sound message is read a few times over at most. One whose parts overlap goes further.
      : FlatArrayMessageReader({frame.as<const capnp::word>().data(), frame.size() / word_bytes},
                               {4 * frame.size() / word_bytes + 1024, 64}),
        received_(std::move(received)),
        entry_(received_->emplace(frame.data(), frame).first) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() override { received_->erase(entry_); }

 private:
  std::shared_ptr<Received> received_;
  Received::iterator entry_;
};

Columns Channel::share(capnp::List<capnp::Data>::Reader columns) const {
  constexpr std::size_t columns_max = 1 << 16;
  KJ_REQUIRE(columns.size() <= columns_max, "A message has too many columns.");
  Columns shared;
  for (const capnp::Data::Reader column : columns) {
    if (column.size() == 0) {
      shared.push_back(Buffer::allocate(0));
      continue;
    }
    const auto* first = reinterpret_cast<const std::byte*>(column.begin());
    const Buffer& frame = std::prev(received_->upper_bound(first))->second;
    shared.push_back(frame.slice(static_cast<std::size_t>(first - frame.data()), column.size()));
  }
  return shared;
}

kj::Promise<kj::Maybe<capnp::MessageReaderAndFds>> Channel::tryReadMessage(
    kj::ArrayPtr<kj::AutoCloseFd>, capnp::ReaderOptions, kj::ArrayPtr<capnp::word>) {
  using Result = kj::Maybe<capnp::MessageReaderAndFds>;
  return stream_->tryRead(table_.data(), word_bytes, word_bytes)
      .then([this](std::size_t count) -> kj::Promise<Result> {
        if (count < word_bytes) return Result(nullptr);
        KJ_REQUIRE(table_[0] < table_.size() - 2, "This is not Shoal's protocol.");
        is_mid_read_ = true;
        ++signs_of_life_;
        const std::size_t table_bytes = table_bytes_for(table_[0] + 1);
        return fill(std::as_writable_bytes(std::span(table_))
                        .subspan(word_bytes, table_bytes - word_bytes))
            .then([this, table_bytes] { return read_body(table_bytes); })
            .then([this](const Buffer& frame) {
              is_mid_read_ = false;
              if (rules_.count) rules_.count(0, frame.size());
              kj::Own<capnp::MessageReader> reader = kj::heap<Reader>(frame, received_);
              if (rules_.inspect) rules_.inspect(*reader);
              return Result(capnp::MessageReaderAndFds{kj::mv(reader), nullptr});
            });
      });
}

kj::Promise<Buffer> Channel::read_body(std::size_t table_bytes) {
  std::size_t bytes = table_bytes;
  for (std::size_t segment = 0; segment <= table_[0]; ++segment)
    bytes += table_[segment + 1] * word_bytes;
  KJ_REQUIRE(bytes <= rules_.message_bytes_max, "A message is too large, or is not Shoal's.",
             bytes);
  auto admitted = rules_.admit ? rules_.admit(bytes)
                               : kj::Promise<std::shared_ptr<void>>(std::shared_ptr<void>());
  return admitted.then([this, bytes,
                        table_bytes](const std::shared_ptr<void>& permit) -> kj::Promise<Buffer> {
    Buffer memory;
    try {
      memory = rules_.pool.take(bytes);
    } catch (const std::bad_alloc&) {
      if (!rules_.replace) throw;
      return replace_body(bytes - table_bytes);
    }
    const Buffer frame({memory.data(), [memory, permit](std::byte*) {}}, bytes);
    std::memcpy(frame.data(), table_.data(), table_bytes);
    return fill(frame.as<std::byte>().subspan(table_bytes)).then([frame] { return Buffer(frame); });
  });
}

// The table has been read, so its room serves for the bytes that are dropped.
kj::Promise<Buffer> Channel::replace_body(std::size_t bytes) {
  const std::size_t start_bytes = std::min(table_[1] * word_bytes, sizeof table_);
  return fill(std::as_writable_bytes(std::span(table_)).first(start_bytes)).then([=, this] {
    const Buffer frame = rules_.replace(
        {reinterpret_cast<const capnp::word*>(table_.data()), start_bytes / word_bytes});
    return skip(bytes - start_bytes).then([frame] { return Buffer(frame); });
  });
}

kj::Promise<void> Channel::skip(std::size_t bytes) {
  if (bytes == 0) return kj::READY_NOW;
  const std::size_t step = std::min(bytes, sizeof table_);
  return fill(std::as_writable_bytes(std::span(table_)).first(step)).then([=, this] {
    return skip(bytes - step);
  });
}

kj::Promise<void> Channel::fill(std::span<std::byte> rest) {
  if (rest.empty()) return kj::READY_NOW;
  return stream_->read(rest.data(), std::min(rest.size(), slice_bytes / 8), rest.size())
      .then([this, rest](std::size_t count) {
        ++signs_of_life_;
        return fill(rest.subspan(count));
      });
}

kj::Promise<void> Channel::writeMessage(
    kj::ArrayPtr<const int>, kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>> segments) {
  auto table =
      kj::heapArray<std::uint32_t>(table_bytes_for(segments.size()) / sizeof(std::uint32_t));
  auto pieces = kj::heapArray<kj::ArrayPtr<const kj::byte>>(segments.size() + 1);
  table.back() = 0;
  table[0] = static_cast<std::uint32_t>(segments.size() - 1);
  pieces[0] = table.asBytes();
  for (std::size_t i = 0; i < segments.size(); ++i) {
    table[i + 1] = static_cast<std::uint32_t>(segments[i].size());
    pieces[i + 1] = segments[i].asBytes();
  }
  auto written = write_slices(pieces).then([this] {
    ++messages_written_;
    while (!watchers_.empty() && watchers_.begin()->first <= messages_written_) {
      watchers_.extract(watchers_.begin()).mapped()->fulfill();
    }
  });
  return written.attach(kj::mv(table), kj::mv(pieces));
}

kj::Promise<void> Channel::write_slices(Pieces rest) {
  std::size_t whole = 0;
  std::size_t bytes = 0;
  for (; whole < rest.size() && bytes + rest[whole].size() <= slice_bytes; ++whole)
    bytes += rest[whole].size();
  auto written = whole > 0 ? stream_->write(rest.slice(0, whole))
                           : stream_->write(rest[0].begin(), bytes = slice_bytes);
  return written.then([this, rest, whole, bytes]() mutable -> kj::Promise<void> {
    bytes_written_ += bytes;
    if (rules_.count) rules_.count(bytes, 0);
    if (whole == rest.size()) return kj::READY_NOW;
    ++signs_of_life_;
    if (whole == 0) rest[0] = rest[0].slice(bytes, rest[0].size());
    return write_slices(rest.slice(whole, rest.size()));
  });
}

kj::Promise<void> Channel::writeMessages(
    kj::ArrayPtr<kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>>> messages) {
  if (messages.size() == 0) return kj::READY_NOW;
  return writeMessage(nullptr, messages[0]).then([this, messages]() mutable {
    return writeMessages(messages.slice(1, messages.size()));
  });
}

kj::Promise<void> Channel::when_written(std::uint64_t messages) {
  if (messages <= messages_written_) return kj::READY_NOW;
  auto pair = kj::newPromiseAndFulfiller<void>();
  watchers_.emplace(messages, kj::mv(pair.fulfiller));
  return kj::mv(pair.promise);
}

// Closing the socket ends the stream. A TLS shutdown would have to outlive this object.
kj::Promise<void> Channel::end() { return kj::READY_NOW; }

}  // namespace shoal
