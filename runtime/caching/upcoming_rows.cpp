#include "runtime/caching/upcoming_rows.hpp"

#include <atomic>

#include "runtime/core/mix.hpp"

namespace shoal {
namespace {

// An entry is 22 bits of a node's hash, never all 0, and then the low 10 bits of a batch's number.
constexpr std::uint32_t batch_mask = 1023;

std::uint64_t hash_of(std::size_t type, Key key) { return mix(key + golden_gamma * (type + 1)); }

std::uint32_t fingerprint_of(std::uint64_t hash) {
  return std::max(static_cast<std::uint32_t>(hash) & ~batch_mask, batch_mask + 1);
}

std::uint32_t load(std::uint32_t& entry) {
  return std::atomic_ref(entry).load(std::memory_order_relaxed);
}

bool is_after(std::uint32_t entry, std::uint64_t now) {
  return entry != 0 && ((entry - now - 1) & batch_mask) < 2 * UpcomingRows::batches_ahead_max;
}

}  // namespace

// So much comes straight from the system, and is zeros.
UpcomingRows::UpcomingRows(std::size_t bytes)
    : memory_(Buffer::allocate(std::max(bytes, huge_page_bytes))),
      sets_(std::max<std::size_t>(bytes / cache_line_bytes, 1)) {}

std::span<std::uint32_t> UpcomingRows::set_of(std::uint64_t hash) const {
  return memory_.as<std::uint32_t>().subspan(scale(hash, sets_) * ways, ways);
}

void UpcomingRows::prefetch(std::size_t type, Key key) const {
  prefetch_line(set_of(hash_of(type, key)).data());
}

void UpcomingRows::announce(std::size_t type, std::span<const Key> keys, std::uint64_t batch,
                            std::uint64_t now) const {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    prefetch(type, keys[std::min(i + 16, keys.size() - 1)]);
    const std::uint64_t hash = hash_of(type, keys[i]);
    const std::uint32_t fingerprint = fingerprint_of(hash);
    const auto set = set_of(hash);
    auto place = std::ranges::find_if(
        set, [&](std::uint32_t& entry) { return (load(entry) & ~batch_mask) == fingerprint; });
    if (place == set.end()) {
      place = std::ranges::find_if(
          set, [&](std::uint32_t& entry) { return !is_after(load(entry), now); });
    }
    if (place == set.end()) continue;
    std::atomic_ref(*place).store(fingerprint | (static_cast<std::uint32_t>(batch) & batch_mask),
                                  std::memory_order_relaxed);
  }
}

bool UpcomingRows::is_read_after(std::size_t type, Key key, std::uint64_t now) const {
  const std::uint64_t hash = hash_of(type, key);
  const std::uint32_t fingerprint = fingerprint_of(hash);
  std::uint32_t found = 0;  // With no branch to mispredict.
  for (std::uint32_t& place : set_of(hash)) {
    const std::uint32_t entry = load(place);
    found = (entry & ~batch_mask) == fingerprint ? entry : found;
  }
  return is_after(found, now);
}

}  // namespace shoal
