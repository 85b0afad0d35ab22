#include "runtime/caching/row_cache.hpp"

#include <array>
#include <atomic>
#include <bit>

#include "runtime/core/mix.hpp"

#if defined(__SANITIZE_THREAD__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"  // It cannot follow fences, nor other processes.
#endif

namespace shoal {
namespace {

constexpr std::size_t ways = 16;
constexpr auto relaxed = std::memory_order_relaxed;

}  // namespace

/// Only guides: a race on it may lose a count or a row, and the slots decide what is served.
struct alignas(cache_line_bytes) RowCache::Set {
  std::array<std::uint16_t, ways> tags;  // Part of each slot's hash, or 0 for an empty one.
  std::array<std::uint8_t, ways> hits;
  std::uint16_t misses_since_aging;
  alignas(cache_line_bytes) std::array<std::uint8_t, 128> misses;  // A count-min sketch.

  /// `ways` if none has it.
  [[nodiscard]] std::size_t way_of(std::uint16_t tag) const {
    std::uint32_t matches = 1U << ways;
    for (std::size_t way = 0; way < ways; ++way) matches |= (tags[way] == tag ? 1U : 0U) << way;
    return static_cast<std::size_t>(std::countr_zero(matches));
  }

  /// Lets rows that are no longer read give way.
  void age() {
    for (std::uint8_t& count : hits) count /= 2;
    for (std::uint8_t& count : misses) count /= 2;
    misses_since_aging = 0;
  }
};

/// A sequence lock guards it and the row that follows it.
struct RowCache::Slot {
  std::atomic<std::uint32_t> sequence;  // Odd while it is being written.
  std::atomic<std::uint32_t> origin;
  std::atomic<Key> key;
  std::atomic<std::uint64_t> first_version;
  std::atomic<std::uint64_t> last_version;

  [[nodiscard]] char* row() { return reinterpret_cast<char*>(this + 1); }

  [[nodiscard]] bool is_of(Key wanted, const RowVersion& version) const {
    return key.load(relaxed) == wanted && version.origin != 0 &&
           origin.load(relaxed) == static_cast<std::uint32_t>(version.origin);
  }
};

struct RowCache::Place {
  Set* set;
  std::uint64_t hash;

  [[nodiscard]] std::uint16_t tag() const {
    return std::max<std::uint16_t>(static_cast<std::uint16_t>(hash), 1);
  }
};

std::size_t RowCache::slot_bytes_for(std::size_t row_bytes) {
  return sizeof(Slot) + round_up(row_bytes, alignof(Slot));
}

std::uint64_t RowCache::bytes_for(std::uint64_t rows, std::size_t row_bytes) {
  return rows / ways * (sizeof(Set) + ways * slot_bytes_for(row_bytes));
}

std::uint64_t RowCache::rows_in(std::uint64_t bytes, std::size_t row_bytes) {
  return bytes / bytes_for(ways, row_bytes) * ways;
}

RowCache::RowCache(Buffer memory, std::size_t row_bytes)
    : memory_(std::move(memory)),
      row_bytes_(row_bytes),
      slot_bytes_(slot_bytes_for(row_bytes)),
      sets_(rows_in(memory_.size(), row_bytes) / ways) {}

RowCache::Place RowCache::place_of(Key key) const {
  const std::uint64_t hash = mix(key);
  return {memory_.as<Set>().data() + scale(hash, sets_), hash};
}

// All the first slots come before all the second ones, so a cache that is part full leaves whole
// pages untouched.
RowCache::Slot& RowCache::slot_at(const Place& place, std::size_t way) const {
  const auto set = static_cast<std::size_t>(place.set - memory_.as<Set>().data());
  return *reinterpret_cast<Slot*>(memory_.data() + sets_ * sizeof(Set) +
                                  (way * sets_ + set) * slot_bytes_);
}

void RowCache::find(std::span<const Key> keys, std::span<const RowVersion> versions,
                    Hit* hits) const {
  // Three passes over a few keys each, so that the misses of each overlap.
  constexpr std::size_t keys_at_once = 128;
  struct Likely {
    std::size_t i;
    Set* set;
    std::size_t way;
    Slot* slot;
  };
  std::array<Likely, keys_at_once> likely;
  for (std::size_t first = 0; first < keys.size(); first += keys_at_once) {
    const std::size_t end = std::min(first + keys_at_once, keys.size());
    for (std::size_t i = first; i < end; ++i) prefetch_line(place_of(keys[i]).set);
    std::size_t count = 0;
    for (std::size_t i = first; i < end; ++i) {
      const Place place = place_of(keys[i]);
      const std::size_t way = place.set->way_of(place.tag());
      likely[count] = {i, place.set, way, &slot_at(place, way % ways)};
      count += way < ways ? 1 : 0;
      hits[i] = {};
    }
    for (const Likely& each : std::span(likely).first(count)) prefetch_line(each.slot);
    for (const auto& [i, set, way, slot] : std::span(likely).first(count)) {
      const std::uint32_t sequence = slot->sequence.load(std::memory_order_acquire);
      if (sequence % 2 == 0 && slot->is_of(keys[i], versions[i]) &&
          slot->first_version.load(relaxed) <= versions[i].version &&
          versions[i].since <= slot->last_version.load(relaxed)) {
        hits[i] = {slot->row(), sequence};
      }
      if (++set->hits[way] == 255) set->age();
    }
  }
}

bool RowCache::is_intact(const Hit& hit) {
  std::atomic_thread_fence(std::memory_order_acquire);
  return (reinterpret_cast<const Slot*>(hit.row) - 1)->sequence.load(relaxed) == hit.sequence;
}

void RowCache::offer(std::span<const Key> keys, const char* const* rows,
                     std::span<const RowVersion> versions) const {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    prefetch_lines(place_of(keys[std::min(i + 8, keys.size() - 1)]).set, sizeof(Set));
    if (rows[i] != nullptr) offer(keys[i], rows[i], versions[i]);
  }
}

std::size_t RowCache::way_to_take(const Place& place, std::uint8_t missed, Key key,
                                  const Upcoming& upcoming) const {
  const Set& set = *place.set;
  if (const std::size_t empty = set.way_of(0); empty < ways) return empty;
  const auto is_used_less = [&](std::size_t way) { return set.hits[way] + 1 < missed; };
  const auto least =
      static_cast<std::size_t>(std::ranges::min_element(set.hits) - set.hits.begin());
  const bool is_upcoming = upcoming.has(key);
  if (!is_upcoming && !is_used_less(least)) return ways;
  if (!upcoming.is_known()) return least;

  // In passes, so that the cache misses of all ways overlap.
  std::array<Key, ways> keys;
  for (std::size_t way = 0; way < ways; ++way) keys[way] = slot_at(place, way).key.load(relaxed);
  for (const Key each : keys) upcoming.prefetch(each);
  std::size_t idle = ways;
  for (std::size_t way = 0; way < ways; ++way) {
    if ((idle == ways || set.hits[way] < set.hits[idle]) && !upcoming.has(keys[way])) idle = way;
  }
  if (idle < ways) return is_upcoming || is_used_less(idle) ? idle : ways;
  return is_upcoming && is_used_less(least) ? least : ways;
}

void RowCache::offer(Key key, const char* row, const RowVersion& wanted,
                     const Upcoming& upcoming) const {
  if (wanted.origin == 0) return;
  const Place place = place_of(key);
  Set& set = *place.set;
  std::size_t way = set.way_of(place.tag());
  if (way == ways) {
    std::uint8_t& one = set.misses[place.hash >> 16 & 63];
    std::uint8_t& other = set.misses[64 + (place.hash >> 22 & 63)];
    const auto missed = static_cast<std::uint8_t>(std::min(one, other) + 1);
    way = way_to_take(place, missed, key, upcoming);
    if (way == ways) {
      one = std::max(one, missed);
      other = std::max(other, missed);
      if (++set.misses_since_aging >= 1024 || missed >= 254) set.age();
      return;
    }
    // Its misses become its hits, and no longer count for the keys that share its counters.
    one -= missed - 1;
    other -= missed - 1;
    set.tags[way] = place.tag();
    set.hits[way] = missed;
  }
  Slot& slot = slot_at(place, way);
  std::uint32_t sequence = slot.sequence.load(relaxed);
  // A reader of an older version leaves the newer row in place.
  if (slot.is_of(key, wanted) && slot.last_version.load(relaxed) >= wanted.version) return;
  if (sequence % 2 != 0 || !slot.sequence.compare_exchange_strong(sequence, sequence + 1)) return;
  std::atomic_thread_fence(std::memory_order_release);
  slot.origin.store(static_cast<std::uint32_t>(wanted.origin), relaxed);
  slot.key.store(key, relaxed);
  slot.first_version.store(wanted.since, relaxed);
  slot.last_version.store(wanted.version, relaxed);
  std::memcpy(slot.row(), row, row_bytes_);
  slot.sequence.store(sequence + 2, std::memory_order_release);
}

}  // namespace shoal
