#pragma once

#include "runtime/writes/write.hpp"

namespace shoal {

/// Throws Errc::bad_format unless the write, which came from outside, has the shape that a
/// WriteBuilder gives it, so that applying it stays within its buffers.
void check_write(const Write& write, const Partitioner& partitioner);

}  // namespace shoal
