#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/core/packet.hpp"

namespace shoal {

// A packet in a pipe or a file: the count of its parts and the size of each, as uint64, then the
// message and the columns.

template <class Schema>
void send_frame(const Packet<Schema>& packet, const auto& send) {
  std::vector<std::uint64_t> head{1 + packet.columns.size(), packet.message.bytes().size()};
  for (const Buffer& column : packet.columns) head.push_back(column.size());
  send(std::string_view(reinterpret_cast<const char*>(head.data()),
                        head.size() * sizeof(std::uint64_t)));
  send(packet.message.bytes());
  for (const Buffer& column : packet.columns) send(column.chars());
}

/// `receive` fills a span, or throws.
template <class Schema>
[[nodiscard]] Packet<Schema> receive_frame(const auto& receive) {
  const auto take = [&](std::uint64_t bytes) {
    Buffer part = Buffer::allocate(bytes);
    receive(part.as<char>());
    return part;
  };
  const Buffer count = take(sizeof(std::uint64_t));
  const Buffer sizes = take(count.as<std::uint64_t>()[0] * sizeof(std::uint64_t));
  Columns parts;
  for (const std::uint64_t size : sizes.as<std::uint64_t>()) parts.push_back(take(size));
  auto message = Message<Schema>::from_bytes(parts.at(0).chars());
  return {std::move(message), {parts.begin() + 1, parts.end()}};
}

}  // namespace shoal
