#pragma once

#include "runtime/loading/table.hpp"

namespace shoal {

/// What the columns of an edge list are for. The others are features.
struct EdgeRoles {
  std::size_t source = 0;  ///< As stored, and so after --reverse.
  std::size_t destination = 0;
  MaybeColumn weight;
  MaybeColumn time;
  MaybeColumn relation;

  /// By the flags, then the header, then position. Throws Errc::ambiguous_input, naming a flag,
  /// where the first rows suggest another reading.
  [[nodiscard]] static EdgeRoles claim(Table& table);
};

/// The number of different values that the first rows have in a column.
[[nodiscard]] std::size_t distinct_in_sample(const Table& table, std::size_t column);

}  // namespace shoal
