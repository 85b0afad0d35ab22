#include "runtime/graph/key.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

std::string_view name_of(IdKind kind) { return id_kind_names.at(static_cast<std::size_t>(kind)); }

IdKind id_kind_named(std::string_view name) {
  return static_cast<IdKind>(choose("The kind of id", name, id_kind_names));
}

Key key_of(std::string_view id) { return XXH3_64bits(id.data(), id.size()); }

void fail_id_collision(std::string_view first, std::string_view second) {
  fail(Errc::id_collision, "The ids {} and {} have the same 64-bit hash. Rename one of them.",
       quote(first), quote(second));
}

std::string format_key(Key key, IdKind kind) {
  return kind == IdKind::uint64 ? std::to_string(key)
                                : std::to_string(static_cast<std::int64_t>(key));
}

}  // namespace shoal
