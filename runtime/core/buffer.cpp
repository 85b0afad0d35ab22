#include "runtime/core/buffer.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace shoal {
namespace {

std::shared_ptr<std::byte> map_huge_pages(std::size_t bytes) {
  // One spare huge page lets the start be aligned on any kernel. It is never touched.
  const std::size_t mapped = round_up(bytes, huge_page_bytes) + huge_page_bytes;
  void* region = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region == MAP_FAILED) throw std::bad_alloc();
  madvise(region, mapped, MADV_HUGEPAGE);
  const auto address = reinterpret_cast<std::uintptr_t>(region);
  return {static_cast<std::byte*>(region) + (round_up(address, huge_page_bytes) - address),
          [region, mapped](std::byte*) { munmap(region, mapped); }};
}

}  // namespace

Buffer Buffer::allocate(std::size_t bytes) {
  if (bytes >= huge_page_bytes) return {map_huge_pages(bytes), bytes};
  // One plain allocation, which is several times as fast as an aligned one and a control block.
  const auto block = std::make_shared_for_overwrite<std::byte[]>(bytes + cache_line_bytes -
                                                                 1);  // NOLINT(*-avoid-c-arrays)
  const auto address = reinterpret_cast<std::uintptr_t>(block.get());
  return {{block, block.get() + (round_up(address, cache_line_bytes) - address)}, bytes};
}

}  // namespace shoal
