#pragma once

#include <string>

#include "runtime/writes/write.hpp"

namespace shoal {

/// A LoggedWrite of messages/log.capnp.
[[nodiscard]] std::string encode_write(const Write& write);

class StagingArea;

/// Keeps the rows in `area`, if there is one. Unless `bytes` have passed their checksum, the result
/// must pass check_write before it is used.
[[nodiscard]] Write decode_write(std::string_view bytes, StagingArea* area = nullptr);

}  // namespace shoal
