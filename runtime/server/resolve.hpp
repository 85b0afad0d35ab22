#pragma once

#include <vector>

#include "runtime/cluster/link.hpp"
#include "runtime/writes/write.hpp"

namespace shoal {

/// A logged write removes at most this many edges. Its record lists them all.
inline constexpr std::size_t removed_edges_max = std::size_t{10} << 20;

/// Asks the owners whatever could refuse the write, so that applying it cannot fail, and returns
/// its Write::removed_edges. `current` is the version that it follows.
[[nodiscard]] std::vector<std::vector<EdgeEnds>> resolve_write(const Write& write,
                                                               const SnapshotPtr& current,
                                                               const std::shared_ptr<Link>& link,
                                                               Control& control);

}  // namespace shoal
