#include "runtime/writes/string_ids.hpp"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "runtime/core/error.hpp"

namespace shoal {

Key StringIds::add(std::string_view id) {
  if (2 * (keys_.size() + waiting_.size()) > slots_.as<Slot>().size()) grow();
  Waiting& slot = waiting_[added_ % waiting_.size()];
  if (added_++ >= waiting_.size()) look_up(slot);
  slot.key = key_of(id);
  slot.id = id;
  prefetch_line(&slots_.as<Slot>()[scale(slot.key, slots_.as<Slot>().size())]);
  return slot.key;
}

void StringIds::finish() {
  const std::uint64_t count = std::exchange(added_, 0);
  for (std::uint64_t i = count - std::min(count, waiting_.size()); i < count; ++i)
    look_up(waiting_[i % waiting_.size()]);
}

StringIds::Slot& StringIds::slot_for(Key key) const {
  const auto slots = slots_.as<Slot>();
  std::size_t i = scale(key, slots.size());
  while (slots[i].second_hash != 0 && slots[i].key != key) i = i + 1 == slots.size() ? 0 : i + 1;
  return slots[i];
}

void StringIds::grow() {
  const std::size_t count = 4 * (keys_.size() + waiting_.size());
  const Buffer old = std::exchange(slots_, Buffer::of<Slot>(count));
  std::ranges::fill(slots_.as<Slot>(), Slot{});
  for (const Slot& slot : old.as<Slot>()) {
    if (slot.second_hash != 0) slot_for(slot.key) = slot;
  }
}

void StringIds::look_up(const Waiting& next) {
  const std::uint64_t hash = XXH64(next.id.data(), next.id.size(), 0) | 1;
  Slot& slot = slot_for(next.key);
  if (slot.second_hash == hash) return;
  if (slot.second_hash != 0)
    fail_id_collision(ids_[std::ranges::find(keys_, next.key) - keys_.begin()], next.id);
  if (next.id.empty() || !is_utf8(next.id)) {
    fail(Errc::bad_id, "{} cannot be an id: a string id is UTF-8, and not empty.", quote(next.id));
  }
  slot = {next.key, hash};
  keys_.push_back(next.key);
  ids_.push_back(next.id);
}

}  // namespace shoal
