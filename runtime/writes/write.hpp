#pragma once

#include <span>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/graph/adjacency.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {

/// A run is a bounded chunk of a write, grouped by partition so that a shard reads only its share.
/// Partition p has the entries from starts[p] up to starts[p + 1], in order of arrival.
using RunStarts = std::vector<std::uint32_t>;

struct RowRun {
  RunStarts starts;
  Buffer keys;
  Array values;  ///< No rows if the run only creates nodes, or unsets a feature.
  bool unsets = false;
};

struct EdgeRun {
  RunStarts starts;
  std::uint64_t first_edge = 0;  ///< Edges of this type that came earlier in the write.
  Buffer arrivals;               ///< uint16: each edge's place in the chunk.
  IntegerColumn owners;
  IntegerColumn neighbors;
  Buffer weights;  ///< float, or empty.
  Buffer times;    ///< int64, or empty.
};

using RowRuns = std::vector<RowRun>;

struct NodeChanges {
  bool cleared = false;
  std::vector<Key> removed;
  RowRuns created;
  RowRuns string_ids;
  std::vector<RowRuns> features;
};

struct EdgeChanges {
  bool cleared = false;
  std::vector<std::pair<Key, Key>> removed;  ///< Source and destination.
  std::uint64_t count = 0;  ///< Of the ids that it takes. Only a restore leaves some with no edge.
  std::vector<EdgeRun> in;
  std::vector<EdgeRun> out;
  std::vector<RowRuns> features;  ///< Keyed by place in the write, as edge ids are not known yet.
};

struct EdgeEnds {
  std::uint64_t id;
  Key source;
  Key destination;
};

/// Everything that one call changes, ready to become one version; removals come before additions.
/// It is laid out like its own `schema`: the graph's when it began, plus what it declared.
struct Write {
  Schema schema;
  std::vector<NodeChanges> nodes;
  std::vector<EdgeChanges> edges;
  std::uint64_t bytes = 0;  ///< The size of its runs and removals.
  bool is_load = false;     ///< It came from files, and so goes to a segment whatever its size.

  /// If not 0, it is a graph's first write, and makes this version.
  std::uint64_t restored_version = 0;

  /// In a cluster, the edges that the removals come to, for each of the graph's edge types. A
  /// server cannot find them itself, because it holds only one end of most.
  std::vector<std::vector<EdgeEnds>> removed_edges = {};

  /// Whether it goes to the log. Any other goes straight to a segment.
  [[nodiscard]] bool fits_log() const { return !is_load && bytes <= 4 * mebibyte; }

  [[nodiscard]] bool unsets() const {
    const auto any = [](const RowRuns& runs) { return std::ranges::any_of(runs, &RowRun::unsets); };
    return std::ranges::any_of(
        nodes, [&](const NodeChanges& each) { return std::ranges::any_of(each.features, any); });
  }

  [[nodiscard]] bool removes() const {
    const auto any = [](const auto& changes) {
      return changes.cleared || !changes.removed.empty();
    };
    return std::ranges::any_of(nodes, any) || std::ranges::any_of(edges, any);
  }
};

inline constexpr std::uint64_t restored_version_max = std::uint64_t{1} << 62;

/// Throws unless a graph at this version may be restored into.
void require_unwritten(std::uint64_t version);

}  // namespace shoal
