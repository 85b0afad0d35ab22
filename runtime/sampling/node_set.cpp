#include "runtime/sampling/node_set.hpp"

#include "runtime/sampling/locator.hpp"

namespace shoal {
namespace {

// A wider table would miss the cache more often than a hash table of one batch's nodes.
constexpr std::uint64_t direct_keys_max = std::uint64_t{8} << 20;

}  // namespace

void NodeSet::reset(const NodeTotals& totals) {
  const std::size_t last_batch = keys_.size();
  keys_.reset();
  base_ += static_cast<std::uint32_t>(last_batch);
  min_key_ = totals.min_key;
  const std::uint64_t last = totals.max_key - totals.min_key;
  direct_ = totals.count > 0 && last < direct_keys_max && last / 16 < totals.count;
  if (!direct_) {
    table_.reset(last_batch);
  } else if (last >= marks_.as<std::uint32_t>().size() || base_ >= std::uint32_t{1} << 31) {
    marks_ = Buffer::of<std::uint32_t>(last + last / 8 + 1);
    std::ranges::fill(marks_.as<std::uint32_t>(), 0);
    base_ = 1;
  }
}

void NodeSet::add_seeds(std::span<const Key> seeds) {
  const std::uint32_t* const marks = marks_.as<std::uint32_t>().data();
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (direct_)
      prefetch_near(marks + (seeds[std::min(i + prefetch_distance, seeds.size() - 1)] - min_key_));
    const std::size_t before = keys_.size();
    std::uint32_t first_place = 0;
    place(seeds.subspan(i, 1), &first_place);
    if (first_place != before) keys_.push_back(seeds[i]);
  }
}

void NodeSet::place(std::span<const Key> keys, std::uint32_t* places) {
  if (direct_) {
    place_direct(keys, places);
  } else {
    table_.place(keys, keys_, places);
  }
}

void NodeSet::find(std::span<const Key> keys, std::uint32_t* places) const {
  if (keys_.size() == 0) return void(std::fill_n(places, keys.size(), absent));
  if (!direct_) {
    for (const Key key : keys) *places++ = table_.find(key, keys_.data()).value_or(absent);
    return;
  }
  const auto marks = marks_.as<std::uint32_t>();
  const Key min_key = min_key_;
  const std::uint32_t base = base_;
  for (const Key key : keys) {
    const std::uint32_t mark = marks[std::min<Key>(key - min_key, marks.size() - 1)];
    *places++ = (mark - base) | (mark < base ? absent : 0);
  }
}

void NodeSet::place_direct(std::span<const Key> keys, std::uint32_t* places) {
  std::uint32_t* const marks = marks_.as<std::uint32_t>().data();
  const Key min_key = min_key_;
  const std::uint32_t base = base_;
  const Key last = marks_.as<std::uint32_t>().size() - 1;
  const std::size_t before = keys_.size();
  // One counter is both the next place and the next slot, which keeps the loop in registers.
  Key* const by_place = keys_.room_for(keys.size()) - before;
  auto next_place = static_cast<std::uint32_t>(before);
  const auto place_one = [&](std::size_t i) {
    const Key key = keys[i];
    // Only a write that was forged on the wire can name a neighbour that is no node.
    std::uint32_t& mark = marks[std::min(key - min_key, last)];
    // With a mask, because the compiler turns a choice into a branch that cannot be predicted.
    const std::uint32_t if_new = mark < base ? ~0U : 0;
    const std::uint32_t place = (next_place & if_new) | ((mark - base) & ~if_new);
    by_place[next_place] = key;
    next_place -= if_new;
    mark = base + place;
    places[i] = place;
  };
  constexpr std::size_t ahead = 5 * prefetch_distance;
  std::size_t i = 0;
  for (; i + ahead < keys.size(); ++i) {
    prefetch_near(marks + (keys[i + ahead] - min_key));
    place_one(i);
  }
  for (; i < keys.size(); ++i) place_one(i);
  keys_.extend(next_place - before);
}

}  // namespace shoal
