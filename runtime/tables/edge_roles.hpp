#pragma once

#include "runtime/graph/schema.hpp"
#include "runtime/tables/table.hpp"

namespace shoal {

/// What the columns of an edge list are for. The others are features.
struct EdgeRoles {
  std::size_t source = 0;  ///< As stored, and so after --reverse.
  std::size_t destination = 0;
  MaybeColumn weight;
  MaybeColumn time;
  MaybeColumn relation;

  /// By the flags, then the header's usual names and the names of node types, then position. Throws
  /// Errc::ambiguous_input, naming a flag, where the first rows suggest another reading.
  [[nodiscard]] static EdgeRoles claim(Table& table, const Schema& schema);
};

/// Whether a column is named for a node type, as "userId" and ":START_ID(user)" are for "users".
[[nodiscard]] bool names_type(const Heading& heading, const std::string& node_type);

/// The number of different values that the first rows have in a column.
[[nodiscard]] std::size_t distinct_in_sample(const Table& table, std::size_t column);

}  // namespace shoal
