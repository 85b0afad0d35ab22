#pragma once

#include "runtime/server/server_context.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {

/// Fetches some partitions of a version from their holders, and finishes the writer.
[[nodiscard]] SnapshotPtr copy_share(Link& link, std::uint64_t version,
                                     std::span<const std::uint32_t> numbers, SegmentWriter& writer,
                                     Control& control);

}  // namespace shoal
