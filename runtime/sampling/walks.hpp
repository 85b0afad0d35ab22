#pragma once

#include <vector>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Two int64 arrays with a row for each start: "keys", which is the start and `length` more, and
/// "steps", how many of those were taken. From a dead end on, a walk repeats its last key.
/// Each walk depends on the seed and on its place among the starts. Throws for an unknown start.
[[nodiscard]] std::vector<NamedArray> random_walks(Source& source, const WalksQuery& query);

}  // namespace shoal
