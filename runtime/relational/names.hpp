#pragma once

#include <algorithm>
#include <optional>
#include <ranges>

#include "runtime/core/text.hpp"

namespace shoal {

/// The place of the item with that name, or else of the only one that has it in another case.
template <class Items, class NameOf = std::identity>
[[nodiscard]] std::optional<std::size_t> find_name(const Items& items, const std::string& name,
                                                   NameOf name_of = {}) {
  const std::string lower = lowercase(name);
  std::vector<std::size_t> alike;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::string& own = std::invoke(name_of, items[i]);
    if (own == name) return i;
    if (own.size() == name.size() && lowercase(own) == lower) alike.push_back(i);
  }
  return alike.size() == 1 ? std::optional(alike[0]) : std::nullopt;
}

}  // namespace shoal
