#pragma once

#include <cstddef>

namespace shoal {

/// Asks the kernel to move memory that is already in use onto huge pages, where reading it at
/// random misses the TLB less. No value changes and no more memory is used: parts that are unused,
/// a file's, or shared with another process are left alone. Before Linux 6.1 it does nothing.
void move_to_huge_pages(const void* first, std::size_t bytes);

}  // namespace shoal
