#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/graph/partition.hpp"
#include "runtime/graph/rename.hpp"

namespace shoal {

/// A run is a bounded chunk of a write, grouped by partition so that a shard reads only its share.
/// Partition p has the entries from starts[p] up to starts[p + 1], in order of arrival.
using RunStarts = std::vector<std::uint32_t>;

struct SpilledRuns;

/// Where a run's columns are once they have left memory. ShareReader reads either kind.
struct SpillPlace {
  std::shared_ptr<const SpilledRuns> batch;  ///< Null while they are in memory.
  std::size_t number = 0;
};

struct RowRun {
  RunStarts starts;
  Buffer keys;
  Array values;  ///< No rows if the run only creates nodes, or unsets a feature.
  bool unsets = false;
  /// Of an edge feature, in writes that were joined: the edges that came before its own write's.
  std::uint64_t first_edge = 0;
  SpillPlace spilled = {};
  bool has_edge_ids = false;  ///< Of an edge feature: it is for edges that the graph has already.

  /// What turns its keys into edge ids, in a write whose first new edge has this one.
  [[nodiscard]] Key key_offset(Key first_edge_id) const {
    return has_edge_ids ? 0 : first_edge_id + first_edge;
  }
};

struct EdgeRun {
  RunStarts starts;
  std::uint64_t first_edge = 0;  ///< Edges of this type that came earlier in the write.
  Buffer arrivals;               ///< uint16: each edge's place in the chunk.
  IntegerColumn owners;
  IntegerColumn neighbors;
  Buffer weights;  ///< float, or empty.
  Buffer times;    ///< int64, or empty.
  SpillPlace spilled = {};
};

using RowRuns = std::vector<RowRun>;

/// What a write does to one type, of nodes or of edges.
struct TypeChanges {
  bool cleared = false;
  std::optional<std::int64_t> expired_before = {};  ///< Whatever is earlier is removed.
  std::vector<std::string> dropped_features = {};
  /// For edges, they are keyed by place in the write, as edge ids are not known yet.
  std::vector<RowRuns> features = {};
};

/// A load of tables works out its edges from what it reads, so it is refused if a table that it has
/// read has another revision by its turn. So is an erasure of categories. Any other write that
/// changes which categories are in use gives the table a new revision, and is never refused for
/// that.
enum class TableUse : std::uint8_t { none, reads, changes, changes_codes };

struct NodeChanges : TypeChanges {
  TableUse table_use = TableUse::none;
  std::vector<Key> removed;
  std::string time_feature;   ///< The one that `expired_before` is compared with.
  bool only_updates = false;  ///< It creates no node, and drops the rows of unknown ones.
  RowRuns created;
  RowRuns string_ids;
};

struct EdgeChanges : TypeChanges {
  std::vector<std::pair<Key, Key>> removed;  ///< Source and destination.
  std::uint64_t count = 0;  ///< Of the ids that it takes. Only a restore leaves some with no edge.
  std::vector<EdgeRun> in;
  std::vector<EdgeRun> out;
};

struct EdgeEnds {
  std::uint64_t id;
  Key source;
  Key destination;
};

inline constexpr std::uint64_t logged_bytes_max = 4 * mebibyte;

/// Everything that one call changes, ready to become one version; removals come before additions.
/// It is laid out like its own `schema`, which has the types and features that it uses.
struct Write {
  Schema schema;
  std::vector<NodeChanges> nodes;
  std::vector<EdgeChanges> edges;
  std::uint64_t bytes = 0;  ///< The size of its runs and removals.
  bool is_load = false;     ///< It came from files, and so goes to a segment whatever its size.

  /// The memory that the shards may use together to build it. One at least always works.
  std::uint64_t build_bytes_max = std::numeric_limits<std::uint64_t>::max();

  /// If not 0, it is a graph's first write, and makes this version.
  std::uint64_t restored_version = 0;

  /// In a cluster, the edges that the removals come to, for each of the graph's edge types. A
  /// server cannot find them itself, because it holds only one end of most.
  std::vector<std::vector<EdgeEnds>> removed_edges = {};

  std::vector<Rename> renames = {};  ///< After its other changes. Only a logged write has any.

  /// Whether it goes to the log. Any other goes straight to a segment.
  [[nodiscard]] bool fits_log() const { return !is_load && bytes <= logged_bytes_max; }

  [[nodiscard]] bool loads_tables() const {
    return std::ranges::count(nodes, TableUse::changes, &NodeChanges::table_use) > 0;
  }

  /// Whether it can go to a cluster in pieces. Other removals need not wait for every server.
  [[nodiscard]] bool can_be_split() const {
    return (!removes() || loads_tables()) && renames.empty();
  }

  [[nodiscard]] bool removes() const {
    const auto any = [](const auto& changes) {
      return changes.cleared || changes.expired_before || !changes.removed.empty() ||
             !changes.dropped_features.empty();
    };
    return std::ranges::any_of(nodes, any) || std::ranges::any_of(edges, any);
  }
};

inline constexpr std::uint64_t restored_version_max = std::uint64_t{1} << 62;

/// Throws unless a graph at this version may be restored into.
void require_unwritten(std::uint64_t version);

}  // namespace shoal
