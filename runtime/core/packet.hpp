#pragma once

#include <vector>

#include "messages/message.hpp"
#include "runtime/core/buffer.hpp"

namespace shoal {

using Columns = std::vector<Buffer>;

/// A message and the bulk data beside it. Inside one process, nothing of it is copied.
template <class Schema>
struct Packet {
  Message<Schema> message;
  Columns columns = {};
};

}  // namespace shoal
