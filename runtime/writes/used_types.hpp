#pragma once

#include <map>
#include <set>

#include "runtime/writes/write.hpp"

namespace shoal {

/// The types that a write uses, each with its features that it uses, by index. Every edge type's
/// two ends are among them.
struct UsedTypes {
  std::map<std::size_t, std::set<std::size_t>> nodes;
  std::map<std::size_t, std::set<std::size_t>> edges;

  /// The write with only these in its schema, so that its cost does not grow with the graph's.
  [[nodiscard]] Write narrow(Write write) const;
};

}  // namespace shoal
