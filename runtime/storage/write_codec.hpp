#pragma once

#include <string>

#include "runtime/writes/write.hpp"

namespace shoal {

/// A LoggedWrite of messages/log.capnp.
[[nodiscard]] std::string encode_write(const Write& write);

/// Unless `bytes` have passed their checksum, the result must pass those of write_check.hpp.
[[nodiscard]] Write decode_write(std::string_view bytes);

}  // namespace shoal
