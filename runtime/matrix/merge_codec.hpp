#pragma once

#include "messages/jobs.capnp.h"
#include "runtime/core/packet.hpp"
#include "runtime/matrix/merger.hpp"

namespace shoal {

// Values are not copied: each piece or tile is a column.

[[nodiscard]] Packet<wire::MergeStep> encode_step(MergeStep step);
[[nodiscard]] MergeStep decode_step(Packet<wire::MergeStep> packet);

[[nodiscard]] Packet<wire::MergedTiles> encode_tiles(MergedTiles merged);
[[nodiscard]] MergedTiles decode_tiles(Packet<wire::MergedTiles> packet);

}  // namespace shoal
