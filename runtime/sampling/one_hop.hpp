#pragma once

#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// One hop, drawn afresh for each input even where keys repeat.
[[nodiscard]] Neighbors sample_neighbors(Source& source, const NeighborsQuery& query);

}  // namespace shoal
