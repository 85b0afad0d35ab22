#pragma once

#include <vector>

#include "runtime/cluster/calls.hpp"
#include "runtime/graph/layout.hpp"
#include "runtime/replication/protocol.hpp"

namespace shoal {

void write_poll(const Poll& poll, wire::Poll::Builder out);
[[nodiscard]] Poll read_poll(wire::Poll::Reader in);

[[nodiscard]] Reply encode_poll_reply(const PollReply& reply);
[[nodiscard]] PollReply decode_poll_reply(const Reply& reply);

}  // namespace shoal
