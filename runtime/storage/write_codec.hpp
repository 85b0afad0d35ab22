#pragma once

#include <string>

#include "runtime/graph/write.hpp"

namespace shoal {

/// A LoggedWrite of messages/log.capnp.
[[nodiscard]] std::string encode_write(const Write& write);

/// `bytes` must have passed their checksum.
[[nodiscard]] Write decode_write(std::string_view bytes);

}  // namespace shoal
