#include "apps/cli/ids.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal::cli {

std::vector<Key> parse_ids(const std::vector<std::string>& ids, const NodeType& type) {
  std::vector<Key> keys;
  for (const std::string& id : ids) {
    const std::optional<Key> key = type.id_kind == IdKind::string ? key_of(id)
                                   : type.id_kind == IdKind::uint64
                                       ? parse_integer<std::uint64_t>(id)
                                       : std::optional<Key>(parse_integer<std::int64_t>(id));
    if (!key) {
      fail(Errc::bad_id, "{} is not an id of node type {}, whose ids are {}.", quote(id),
           quote(type.name), name_of(type.id_kind));
    }
    keys.push_back(*key);
  }
  return keys;
}

std::vector<Key> parse_known_ids(const Client& client, const std::vector<std::string>& ids,
                                 const NodeType& type) {
  if (type.id_kind != IdKind::string) return parse_ids(ids, type);
  StringList strings;
  for (const std::string& id : ids) strings.push_back(id);
  return client.known_keys(type.name, strings);
}

Json to_ids(std::span<const Key> keys, IdKind kind, const Array& strings) {
  Json ids = Json::array();
  const ArrayView view = strings.view();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ids.push_back(kind == IdKind::string   ? Json(view[i])
                  : kind == IdKind::uint64 ? Json(keys[i])
                                           : Json(static_cast<std::int64_t>(keys[i])));
  }
  return ids;
}

Json look_up_ids(const Client& client, std::span<const Key> keys, const NodeType& type) {
  if (type.id_kind != IdKind::string) return to_ids(keys, type.id_kind, {});
  return to_ids(keys, type.id_kind, client.string_ids({type.name, {keys.begin(), keys.end()}}));
}

std::uint64_t seed_or_fresh(const std::optional<std::uint64_t>& seed) {
  return seed.value_or(fresh_seed() >> 32);
}

}  // namespace shoal::cli
