#include "runtime/graph/key.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr std::array<std::string_view, 3> id_kinds{"int64", "uint64", "string"};

}  // namespace

std::string_view name_of(IdKind kind) { return id_kinds.at(static_cast<std::size_t>(kind)); }

IdKind id_kind_named(std::string_view name) {
  const auto* const found = std::ranges::find(id_kinds, name);
  if (found == id_kinds.end()) {
    fail(Errc::invalid_argument, "{} is not a kind of id. Use int64, uint64 or string.",
         quote(name));
  }
  return static_cast<IdKind>(found - id_kinds.begin());
}

Key key_of(std::string_view id) { return XXH3_64bits(id.data(), id.size()); }

std::string format_key(Key key, IdKind kind) {
  return kind == IdKind::uint64 ? std::to_string(key)
                                : std::to_string(static_cast<std::int64_t>(key));
}

}  // namespace shoal
