#include "runtime/sampling/place_table.hpp"

#include <bit>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace shoal {
namespace {

// With more, too many buckets overflow into the next.
constexpr std::size_t keys_per_bucket_max = 8;

}  // namespace

inline std::uint32_t PlaceTable::Bucket::matches(std::uint8_t tag) const {
#if defined(__x86_64__)
  const __m128i all = _mm_load_si128(reinterpret_cast<const __m128i*>(this));
  const int found = _mm_movemask_epi8(_mm_cmpeq_epi8(all, _mm_set1_epi8(static_cast<char>(tag))));
  return static_cast<std::uint32_t>(found) & ((1U << capacity) - 1);
#else
  std::uint32_t found = 0;
  for (std::size_t i = 0; i < capacity; ++i) found |= (tags[i] == tag ? 1U : 0U) << i;
  return found;
#endif
}

inline PlaceTable::Home PlaceTable::home_of(Key key) const {
  const std::uint64_t hash = (key ^ key >> 32) * golden_gamma;
  return {buckets_.data() + ((hash >> 32) * buckets_.size() >> 32),
          std::max<std::uint8_t>(static_cast<std::uint8_t>(hash >> 28), 1)};
}

inline PlaceTable::Bucket* PlaceTable::after(Bucket* bucket) const {
  return bucket + 1 == buckets_.data() + buckets_.size() ? buckets_.data() : bucket + 1;
}

inline std::uint32_t PlaceTable::insert(Key key, Home home, const Key* known,
                                        std::uint32_t next_place) const {
  for (Bucket* bucket = home.bucket;; bucket = after(bucket)) {
    for (std::uint32_t left = bucket->matches(home.tag); left != 0; left &= left - 1) {
      const std::uint32_t place = bucket->places[std::countr_zero(left)];
      if (known[place] == key) return place;
    }
    if (const std::size_t count = bucket->count; count < Bucket::capacity) [[likely]] {
      bucket->places[count] = next_place;
      bucket->tags[count] = home.tag;
      bucket->count = static_cast<std::uint8_t>(count + 1);
      return next_place;
    }
  }
}

void PlaceTable::reset(std::size_t count) {
  std::ranges::fill(buckets_.reset(count / (keys_per_bucket_max - 2) + 1), Bucket{});
}

std::optional<std::uint32_t> PlaceTable::find(Key key, const Key* known) const {
  const Home home = home_of(key);
  for (Bucket* bucket = home.bucket;; bucket = after(bucket)) {
    for (std::uint32_t left = bucket->matches(home.tag); left != 0; left &= left - 1) {
      const std::uint32_t place = bucket->places[std::countr_zero(left)];
      if (known[place] == key) return place;
    }
    if (bucket->count < Bucket::capacity) return std::nullopt;
  }
}

// Whether a key is new cannot be predicted, so no loop here branches on that: the first settles
// nearly all that are known, and the last gets the rest, which are nearly all new.
void PlaceTable::place(std::span<const Key> keys, Scratch<Key>& known, std::uint32_t* places) {
  known.room_for(keys.size());
  Key* const all = known.data();
  auto count = static_cast<std::uint32_t>(known.size());
  if (count + keys.size() > keys_per_bucket_max * buckets_.size()) {
    reset(2 * (count + keys.size()));
    for (std::uint32_t i = 0; i < count; ++i) insert(all[i], home_of(all[i]), all, i);
  }
  constexpr std::size_t keys_at_once = 256;
  std::array<Home, keys_at_once> homes;
  std::array<std::uint16_t, keys_at_once> unsettled;
  for (std::size_t first = 0; first < keys.size(); first += keys_at_once, places += keys_at_once) {
    const auto block = keys.subspan(first, std::min(keys_at_once, keys.size() - first));
    for (std::size_t i = 0; i < block.size(); ++i) {
      homes[i] = home_of(block[i]);
      prefetch_near(homes[i].bucket);
    }
    for (std::size_t i = 0; i < block.size(); ++i) {
      const std::uint32_t matches = homes[i].bucket->matches(homes[i].tag);
      const int entry = std::countr_zero(matches | 1U << (Bucket::capacity - 1));
      places[i] = homes[i].bucket->places[entry] & -static_cast<std::uint32_t>(matches != 0);
      prefetch_near(all + places[i]);
    }
    std::size_t left = 0;
    for (std::size_t i = 0; i < block.size(); ++i) {
      unsettled[left] = static_cast<std::uint16_t>(i);
      left += count == 0 || all[places[i]] != block[i] ? 1 : 0;
    }
    for (const std::size_t i : std::span(unsettled).first(left)) {
      all[count] = block[i];
      places[i] = insert(block[i], homes[i], all, count);
      count += places[i] == count ? 1 : 0;
    }
  }
  known.extend(count - known.size());
}

}  // namespace shoal
