#include "runtime/sampling/node_set.hpp"

#include <bit>

#include "runtime/sampling/locator.hpp"

namespace shoal {
namespace {

// A wider table would miss the cache more often than a hash table of one batch's nodes.
constexpr std::uint64_t direct_keys_max = std::uint64_t{8} << 20;

Buffer zeroed(std::size_t bytes) {
  Buffer buffer = Buffer::allocate(bytes);
  std::memset(buffer.data(), 0, bytes);
  return buffer;
}

std::size_t home_of(Key key, std::size_t slots) {
  return scale((key ^ key >> 32) * golden_gamma, slots);
}

/// The slot that holds `key`, or the free one where it belongs.
KeySlot& find_slot(std::span<KeySlot> slots, Key key, std::uint32_t base) {
  std::size_t i = home_of(key, slots.size());
  // One branch, taken only on a collision: whether the key is new cannot be predicted.
  while ((static_cast<int>(slots[i].row >= base) & static_cast<int>(slots[i].key != key)) != 0) {
    i = (i + 1) & (slots.size() - 1);
  }
  return slots[i];
}

}  // namespace

void NodeSet::reset(const NodeTotals& totals) {
  base_ += static_cast<std::uint32_t>(keys_.size());
  keys_.reset();
  if (base_ >= std::uint32_t{1} << 31) {
    base_ = 1;
    marks_ = {};
    slots_ = {};
  }
  min_key_ = totals.min_key;
  const std::uint64_t last = totals.max_key - totals.min_key;
  direct_ = totals.count > 0 && last < direct_keys_max && last / 16 < totals.count;
  if (direct_ && last >= marks_.as<std::uint32_t>().size()) {
    marks_ = zeroed((last + last / 8 + 1) * sizeof(std::uint32_t));
  }
}

void NodeSet::add_seeds(std::span<const Key> seeds) {
  for (const Key& seed : seeds) {
    const std::size_t before = keys_.size();
    std::uint32_t first_place = 0;
    place({&seed, 1}, &first_place);
    if (first_place != before) keys_.extend(1)[0] = seed;
  }
}

void NodeSet::place(std::span<const Key> keys, std::uint32_t* places) {
  if (direct_) {
    place_direct(keys, places);
    return;
  }
  // In pieces, so that the table grows with the distinct keys rather than with the edges.
  constexpr std::size_t piece = 8 * block_keys;
  for (std::size_t first = 0; first < keys.size(); first += piece) {
    place_hashed(keys.subspan(first, std::min(piece, keys.size() - first)), places + first);
  }
}

void NodeSet::place_direct(std::span<const Key> keys, std::uint32_t* places) {
  std::uint32_t* const marks = marks_.as<std::uint32_t>().data();
  const Key min_key = min_key_;
  const std::uint32_t base = base_;
  Key* const added = keys_.room_for(keys.size());
  const auto first_mark = static_cast<std::uint32_t>(base + keys_.size());
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    __builtin_prefetch(marks +
                       (keys[std::min(i + 2 * prefetch_distance, keys.size() - 1)] - min_key));
    const Key key = keys[i];
    std::uint32_t& mark = marks[key - min_key];
    // A stale mark wraps around to more than any place, so the minimum needs no branch.
    const std::uint32_t next_place = first_mark - base + count;
    const std::uint32_t place = std::min(mark - base, next_place);
    added[count] = key;
    count += mark < base ? 1 : 0;
    mark = base + place;
    places[i] = place;
  }
  keys_.extend(count);
}

void NodeSet::place_hashed(std::span<const Key> keys, std::uint32_t* places) {
  make_room(keys.size());
  const auto slots = slots_.as<KeySlot>();
  const std::uint32_t base = base_;
  Key* const added = keys_.room_for(keys.size());
  const auto first_place = static_cast<std::uint32_t>(keys_.size());
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Key ahead = keys[std::min(i + prefetch_distance, keys.size() - 1)];
    __builtin_prefetch(&slots[home_of(ahead, slots.size())]);
    const Key key = keys[i];
    KeySlot& slot = find_slot(slots, key, base);
    const std::uint32_t place = std::min(slot.row - base, first_place + count);
    added[count] = key;
    count += slot.row < base ? 1 : 0;
    slot = {key, base + place};
    places[i] = place;
  }
  keys_.extend(count);
}

void NodeSet::make_room(std::size_t count) {
  const std::size_t needed = 2 * (keys_.size() + count);
  if (needed <= slots_.as<KeySlot>().size()) return;
  slots_ = zeroed(std::bit_ceil(needed) * sizeof(KeySlot));
  for (std::uint32_t place = 0; place < keys_.size(); ++place) {
    KeySlot& slot = find_slot(slots_.as<KeySlot>(), keys()[place], base_);
    if (slot.row < base_) slot = {keys()[place], base_ + place};
  }
}

}  // namespace shoal
