#pragma once

#include <span>

#include "runtime/writes/write.hpp"

namespace shoal {

/// The write with only the rows that the `partitions`, which are in order, have. Edge features all
/// stay, because their partitions follow from edge ids, which the write does not have yet.
[[nodiscard]] Write share_of(Write write, std::span<const std::uint32_t> partitions);

}  // namespace shoal
