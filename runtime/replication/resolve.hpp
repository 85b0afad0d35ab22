#pragma once

#include <vector>

#include "runtime/graph/write.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// A logged write removes at most this many edges. Its record lists them all.
inline constexpr std::size_t doomed_edges_max = std::size_t{10} << 20;

/// Asks the owners whatever could refuse the write, so that applying it cannot fail, and returns
/// its Write::doomed. `graph` is the version that it follows.
[[nodiscard]] std::vector<std::vector<EdgeEnds>> resolve_write(const Write& write, Source& graph);

}  // namespace shoal
