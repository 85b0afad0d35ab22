#include "runtime/loading/node_directory.hpp"

namespace shoal {

void NodeDirectory::add(std::size_t type, std::span<const Key> keys) {
  added_.emplace_back(type, std::vector(keys.begin(), keys.end()));
}

void NodeDirectory::enter(std::size_t type, std::span<const Key> keys) {
  static_assert(types_max <= 65536);
  const auto narrow = static_cast<std::uint16_t>(type);
  write_.observer().poll();
  for (const Key key : keys) {
    Owners& owners = owners_.try_emplace(key, Owners{narrow, narrow}).first->second;
    if (owners.first != narrow) owners.last = narrow;
  }
}

std::size_t NodeDirectory::type_of(const Table& table, std::size_t column) {
  const std::vector<NodeType>& types = write_.schema().node_types;
  for (; unlisted_types_ > 0; --unlisted_types_)
    enter(unlisted_types_ - 1, existing_.nodes(types[unlisted_types_ - 1].name).as<Key>());
  for (; !added_.empty(); added_.pop_back()) enter(added_.back().first, added_.back().second);

  const std::string_view id = table.cell(column);
  const auto signed_id = parse_integer<std::int64_t>(id);
  std::optional<Owners> found;
  for (const auto key : {signed_id ? std::optional<Key>(signed_id) : parse_integer<Key>(id),
                         std::optional(key_of(id))}) {
    const auto entry = key ? owners_.find(*key) : owners_.end();
    if (entry == owners_.end()) continue;
    found = found ? Owners{found->first, entry->second.first} : entry->second;
  }
  if (!found) {
    table.refuse(column, Errc::unknown_node,
                 "is not a node yet, so its type is not known. Load the nodes first, or pass a "
                 "--type such as user:rates:movie.");
  }
  if (found->first != found->last) {
    table.refuse(column, Errc::ambiguous_input,
                 fmt::format("is a node of both {} and {}. Pass a --type such as user:rates:movie.",
                             quote(types[found->first].name), quote(types[found->last].name)));
  }
  return found->first;
}

}  // namespace shoal
