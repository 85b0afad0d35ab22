#pragma once

#include <functional>

#include "runtime/graph/layer.hpp"
#include "runtime/graph/schema.hpp"

// Changes to one partition's table of lists. Each adds at most one layer, with `version`, whose
// size follows what changes.

namespace shoal {

struct OwnedEdge {
  Key owner;
  std::uint64_t id;

  auto operator<=>(const OwnedEdge&) const = default;
};

struct ListEditor {
  LayerStack& table;
  const EdgeType& type;
  std::uint64_t version;
  KeyIndexer& indexer;

  /// Puts the edges of `added` in their lists, in order of time.
  void add(Layer added) const;

  /// Edges that are not there are ignored.
  void remove(std::vector<OwnedEdge> edges) const;

  /// Removes the edges that are earlier. It looks at each list of the layers that may have one.
  void expire(std::int64_t before) const;
};

/// Calls `visit` with the id of each edge that ListEditor::expire would remove.
void for_each_expired(const LayerStack& table, std::int64_t before, const Partitioner& partitioner,
                      const std::function<void(std::uint64_t)>& visit);

}  // namespace shoal
