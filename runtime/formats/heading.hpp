#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/core/array.hpp"

namespace shoal {

/// What a column is for, as far as its name tells.
enum class Role : std::uint8_t {
  source,
  destination,
  weight,
  time,
  relation,
  id,
  label,
  row_number
};

/// A header cell. The bulk-load files of graph databases say more in it than a name: Gremlin's
/// have "~from" and "dist:int", and Neo4j's ":START_ID(user)" and "x:float[]".
struct Heading {
  std::string name;
  std::optional<Role> mark = {};
  std::string node_type = {};  ///< Of a marked column of ids, if it says.
  std::optional<DType> dtype = {};
  bool is_list = false;
  bool is_ignored = false;
  std::string timezone = {};  ///< Of the dates that give none, if it says.
  bool is_date = false;

  [[nodiscard]] static Heading parse(std::string_view cell);

  /// Whether it is marked for the role, or has a usual name for it in any case and punctuation.
  [[nodiscard]] bool names(Role role) const;
};

[[nodiscard]] inline bool names_role(std::string_view cell, Role role) {
  return Heading::parse(cell).names(role);
}

/// As pandas names the columns of an array.
[[nodiscard]] bool counts_from_zero(const auto& cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i)) return false;
  }
  return !cells.empty();
}

/// In lower case, without spaces and punctuation.
[[nodiscard]] std::string bare_word(std::string_view name);

/// Whether `words`, which has a space on both sides of each, holds `word`.
[[nodiscard]] inline bool is_among(const std::string& word, std::string_view words) {
  return words.find(" " + word + " ") != std::string_view::npos;
}

}  // namespace shoal
