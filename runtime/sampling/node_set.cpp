#include "runtime/sampling/node_set.hpp"

#include <bit>

#include "runtime/sampling/locator.hpp"

namespace shoal {
namespace {

// A wider table would miss the cache more often than a hash table of one batch's nodes.
constexpr std::uint64_t direct_keys_max = std::uint64_t{8} << 20;

/// NodeSet's hash table, for the length of one call.
class Slots {
 public:
  Slots(std::span<std::uint32_t> slots, const Key* keys)
      : slots_(slots.data()), mask_(static_cast<std::uint32_t>(slots.size() - 1)), keys_(keys) {}

  void prefetch_slot(Key key) const { prefetch_line(slots_ + (hash(key) & mask_)); }

  /// Asks for the key that place() will compare, once the slot itself has arrived.
  void prefetch_match(Key key) const {
    const std::uint32_t slot = slots_[hash(key) & mask_];
    prefetch_line(keys_ + ((slot ^ hash(key)) <= mask_ ? slot & mask_ : 0) - 1);
  }

  /// The place of `key`, which becomes `next_place` if it is new. keys[next_place] is `key`.
  std::uint32_t place(Key key, std::uint32_t next_place) const {
    const std::uint32_t tag = hash(key) & ~mask_;
    for (std::uint32_t i = hash(key) & mask_;; i = (i + 1) & mask_) {
      // Whether a key is new cannot be predicted, so an empty slot is made to look like a match.
      // The one branch left is taken only on a collision.
      const std::uint32_t if_empty = slots_[i] == 0 ? ~0U : 0U;
      const std::uint32_t slot = slots_[i] | (if_empty & (tag | (next_place + 1)));
      if ((slot & ~mask_) == tag && keys_[(slot & mask_) - 1] == key) [[likely]] {
        slots_[i] = slot;
        return (slot & mask_) - 1;
      }
    }
  }

  [[nodiscard]] std::optional<std::uint32_t> find(Key key) const {
    for (std::uint32_t i = hash(key) & mask_; slots_[i] != 0; i = (i + 1) & mask_) {
      const std::uint32_t place = (slots_[i] & mask_) - 1;
      if ((slots_[i] ^ hash(key)) <= mask_ && keys_[place] == key) return place;
    }
    return std::nullopt;
  }

 private:
  static std::uint32_t hash(Key key) {
    // Reversing the bytes brings the product's best bits down, to choose the slot.
    return static_cast<std::uint32_t>(__builtin_bswap64((key ^ key >> 32) * golden_gamma));
  }

  std::uint32_t* slots_;
  std::uint32_t mask_;
  const Key* keys_;
};

}  // namespace

void NodeSet::reset(const NodeTotals& totals) {
  const std::size_t last_batch = keys_.size();
  keys_.reset();
  base_ += static_cast<std::uint32_t>(last_batch);
  min_key_ = totals.min_key;
  const std::uint64_t last = totals.max_key - totals.min_key;
  direct_ = totals.count > 0 && last < direct_keys_max && last / 16 < totals.count;
  if (!direct_) {
    slots_.reset();
    make_room(last_batch);
  } else if (last >= marks_.as<std::uint32_t>().size() || base_ >= std::uint32_t{1} << 31) {
    marks_ = Buffer::of<std::uint32_t>(last + last / 8 + 1);
    std::ranges::fill(marks_.as<std::uint32_t>(), 0);
    base_ = 1;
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
  } else {
    place_hashed(keys, places);
  }
}

std::optional<std::uint32_t> NodeSet::find(Key key) const {
  if (keys_.size() == 0) return std::nullopt;
  if (!direct_) return Slots(slots_.span(), keys_.data()).find(key);
  const auto marks = marks_.as<std::uint32_t>();
  const std::uint32_t mark = marks[std::min<Key>(key - min_key_, marks.size() - 1)];
  return mark < base_ ? std::nullopt : std::optional(mark - base_);
}

void NodeSet::place_direct(std::span<const Key> keys, std::uint32_t* places) {
  std::uint32_t* const marks = marks_.as<std::uint32_t>().data();
  const Key min_key = min_key_;
  const std::uint32_t base = base_;
  const Key last = marks_.as<std::uint32_t>().size() - 1;
  Key* const added = keys_.room_for(keys.size());
  const auto first_mark = static_cast<std::uint32_t>(base + keys_.size());
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    prefetch_line(marks + (keys[std::min(i + 2 * prefetch_distance, keys.size() - 1)] - min_key));
    const Key key = keys[i];
    // Only a write that was forged on the wire can name a neighbour that is no node.
    std::uint32_t& mark = marks[std::min(key - min_key, last)];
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
  keys_.room_for(keys.size());
  Key* const known = keys_.data();
  const Slots slots(slots_.span(), known);
  auto count = static_cast<std::uint32_t>(keys_.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    slots.prefetch_slot(keys[std::min(i + 2 * prefetch_distance, keys.size() - 1)]);
    slots.prefetch_match(keys[std::min(i + prefetch_distance, keys.size() - 1)]);
    known[count] = keys[i];
    places[i] = slots.place(keys[i], count);
    count += places[i] == count ? 1 : 0;
  }
  keys_.extend(count - keys_.size());
}

void NodeSet::make_room(std::size_t count) {
  const std::size_t needed = 2 * (keys_.size() + count);
  if (needed <= slots_.size()) return;
  std::ranges::fill(slots_.reset(std::bit_ceil(needed)), 0);
  const Slots slots(slots_.span(), keys_.data());
  for (std::uint32_t place = 0; place < keys_.size(); ++place) slots.place(keys()[place], place);
}

}  // namespace shoal
