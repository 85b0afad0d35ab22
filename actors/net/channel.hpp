#pragma once

#include <capnp/serialize-async.h>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <span>

#include "runtime/core/buffer_pool.hpp"
#include "runtime/core/packet.hpp"

namespace shoal {

/// Frames RPC messages on one connection. Unlike Cap'n Proto's own stream, it reads into pooled
/// buffers that other threads can share, lets its owner hold reading back, and shows its progress.
class Channel final : public capnp::MessageStream {
 public:
  struct Rules {
    std::size_t message_bytes_max = 0;
    BufferPool pool;
    /// Awaited before the body of each message. What it gives is kept as long as the bytes are.
    std::function<kj::Promise<std::shared_ptr<void>>(std::size_t bytes)> admit = {};
    /// Sees each message, and throws to end the connection.
    std::function<void(capnp::MessageReader&)> inspect = {};
    /// Given the start of a message that there is no memory for, returns a frame to read in its
    /// place. Without this, such a message ends the connection.
    std::function<Buffer(kj::ArrayPtr<const capnp::word> start)> replace = {};
    /// Hears of each message's size, as bytes sent and bytes received.
    std::function<void(std::size_t, std::size_t)> count = {};
  };

  /// Options for the RPC layer, whose own limit on size also binds what it sends.
  [[nodiscard]] static capnp::ReaderOptions unlimited() { return {std::uint64_t{1} << 32, 64}; }

  Channel(kj::Own<kj::AsyncIoStream> stream, Rules rules)
      : stream_(kj::mv(stream)), rules_(std::move(rules)) {}

  /// The columns of a message that is still being read. Large ones are not copied.
  [[nodiscard]] Columns share(capnp::List<capnp::Data>::Reader columns) const;

  /// Grows whenever the peer shows life: it sends something, or takes part of a large message.
  [[nodiscard]] std::uint64_t signs_of_life() const { return signs_of_life_; }
  [[nodiscard]] bool is_mid_read() const { return is_mid_read_; }
  /// Grows as writes advance.
  [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }
  [[nodiscard]] std::uint64_t messages_written() const { return messages_written_; }
  [[nodiscard]] kj::Promise<void> when_written(std::uint64_t messages);

  kj::Promise<kj::Maybe<capnp::MessageReaderAndFds>> tryReadMessage(
      kj::ArrayPtr<kj::AutoCloseFd>, capnp::ReaderOptions, kj::ArrayPtr<capnp::word>) override;
  kj::Promise<void> writeMessage(
      kj::ArrayPtr<const int>,
      kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>> segments) override;
  kj::Promise<void> writeMessages(
      kj::ArrayPtr<kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>>> messages) override;
  kj::Maybe<int> getSendBufferSize() override { return nullptr; }
  kj::Promise<void> end() override;

 private:
  using Received = std::map<const std::byte*, Buffer>;
  using Pieces = kj::ArrayPtr<kj::ArrayPtr<const kj::byte>>;
  class Reader;

  [[nodiscard]] kj::Promise<Buffer> read_body(std::size_t table_bytes);
  [[nodiscard]] kj::Promise<Buffer> replace_body(std::size_t bytes);
  [[nodiscard]] kj::Promise<void> skip(std::size_t bytes);
  [[nodiscard]] kj::Promise<void> fill(std::span<std::byte> rest);
  [[nodiscard]] kj::Promise<void> write_slices(Pieces rest);

  kj::Own<kj::AsyncIoStream> stream_;
  Rules rules_;
  alignas(capnp::word) std::array<std::uint32_t, 514> table_{};
  std::shared_ptr<Received> received_ = std::make_shared<Received>();
  std::multimap<std::uint64_t, kj::Own<kj::PromiseFulfiller<void>>> watchers_;
  std::uint64_t signs_of_life_ = 0;
  std::uint64_t bytes_written_ = 0;
  std::uint64_t messages_written_ = 0;
  bool is_mid_read_ = false;
};

}  // namespace shoal
