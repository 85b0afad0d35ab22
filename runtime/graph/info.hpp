#pragma once

#include <string>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// The graph's version, counts, types and features, as one JSON object.
[[nodiscard]] std::string info_json(const Snapshot& snapshot);

/// The same for people, in a few lines.
[[nodiscard]] std::string info_text(const Snapshot& snapshot);

}  // namespace shoal
