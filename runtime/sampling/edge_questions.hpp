#pragma once

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Each key's degree (uint64), or for pairs whether each is an edge (bool).
[[nodiscard]] Buffer answer_about_edges(Source& source, const EdgesQuery& query);

}  // namespace shoal
