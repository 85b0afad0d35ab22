#pragma once

#include "runtime/graph/layout.hpp"
#include "runtime/writes/write.hpp"

namespace shoal {

/// The write with only the rows that one server holds. Edge features all stay, because their
/// partitions follow from edge ids, which the write does not have yet.
[[nodiscard]] Write share_of(Write write, const ClusterLayout& layout, std::uint32_t rank);

}  // namespace shoal
