#include "runtime/graph/string_ids.hpp"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "runtime/core/error.hpp"

namespace shoal {

Key StringIds::add(std::string_view id) {
  Waiting& slot = waiting_[added_ % waiting_.size()];
  if (added_++ >= waiting_.size()) look_up(slot);
  slot.key = key_of(id);
  slot.id = id;
  second_hashes_.prefetch(slot.key);
  return slot.key;
}

void StringIds::finish() {
  const std::uint64_t count = std::exchange(added_, 0);
  for (std::uint64_t i = count - std::min(count, waiting_.size()); i < count; ++i)
    look_up(waiting_[i % waiting_.size()]);
}

void StringIds::look_up(const Waiting& next) {
  const std::uint64_t hash = XXH64(next.id.data(), next.id.size(), 0);
  const auto [entry, is_new] = second_hashes_.try_emplace(next.key, hash);
  if (entry->second != hash)
    fail_id_collision(ids_[std::ranges::find(keys_, next.key) - keys_.begin()], next.id);
  if (!is_new) return;
  if (next.id.empty() || !is_utf8(next.id)) {
    fail(Errc::bad_id, "{} cannot be an id: a string id is UTF-8, and not empty.", quote(next.id));
  }
  keys_.push_back(next.key);
  ids_.push_back(next.id);
}

}  // namespace shoal
