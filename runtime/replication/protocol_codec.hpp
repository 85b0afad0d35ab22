#pragma once

#include <vector>

#include "runtime/cluster/calls.hpp"
#include "runtime/graph/write.hpp"
#include "runtime/replication/layout.hpp"
#include "runtime/replication/protocol.hpp"

namespace shoal {

void write_poll(const Poll& poll, wire::Poll::Builder out);
[[nodiscard]] Poll read_poll(wire::Poll::Reader in);

[[nodiscard]] Reply encode_poll_reply(const PollReply& reply);
[[nodiscard]] PollReply decode_poll_reply(const Reply& reply);

/// `write` is a LoggedWrite, or empty for a prepared version.
[[nodiscard]] Entry make_entry(const EntryHeader& header, std::uint64_t term, const Buffer& write,
                               const std::vector<std::vector<EdgeEnds>>& doomed);
[[nodiscard]] Entry read_entry(std::uint64_t version, Buffer record);
[[nodiscard]] Write write_of(const Entry& entry);

}  // namespace shoal
