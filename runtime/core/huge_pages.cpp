#include "runtime/core/huge_pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <vector>

#include "runtime/core/buffer.hpp"

namespace shoal {
namespace {

constexpr int madvise_collapse = 25;  // MADV_COLLAPSE, which glibc names from 2.37.

/// See the kernel's Documentation/admin-guide/mm/pagemap.rst.
bool is_own_page(std::uint64_t entry) {
  constexpr std::uint64_t present = 1ULL << 63;
  constexpr std::uint64_t of_file = 1ULL << 61;
  constexpr std::uint64_t exclusive = 1ULL << 56;
  return (entry & (present | of_file | exclusive)) == (present | exclusive);
}

}  // namespace

void move_to_huge_pages(const void* first, std::size_t bytes) {
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  std::ifstream pagemap;
  pagemap.rdbuf()->pubsetbuf(nullptr, 0);  // The kernel wants whole entries.
  pagemap.open("/proc/self/pagemap", std::ios::binary);
  std::vector<std::uint64_t> entries(huge_page_bytes / page_bytes);
  for (std::size_t at = round_up(address, huge_page_bytes) - address; at + huge_page_bytes <= bytes;
       at += huge_page_bytes) {
    pagemap.seekg(static_cast<std::streamoff>((address + at) / page_bytes * sizeof entries[0]));
    pagemap.read(reinterpret_cast<char*>(entries.data()),
                 static_cast<std::streamsize>(entries.size() * sizeof entries[0]));
    if (!pagemap) return;
    if (std::ranges::all_of(entries, is_own_page))
      madvise(static_cast<char*>(const_cast<void*>(first)) + at, huge_page_bytes, madvise_collapse);
  }
}

}  // namespace shoal
