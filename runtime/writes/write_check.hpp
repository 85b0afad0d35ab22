#pragma once

#include "runtime/writes/write.hpp"

// A write from outside must have the shape that a WriteBuilder gives it, so that applying it stays
// within its buffers. The checks throw Errc::bad_format.

namespace shoal {

/// For a write in memory, or one piece of a large one.
void check_piece(const Write& write, const Partitioner& partitioner);

/// Whether the runs of a checked piece also fit the types and counts of the `last`.
[[nodiscard]] bool is_piece_of(const Write& piece, const Write& last);

/// For the whole write.
void check_counts(const Write& write);

}  // namespace shoal
