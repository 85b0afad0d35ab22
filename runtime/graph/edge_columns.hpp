#pragma once

#include <vector>

#include "runtime/graph/adjacency.hpp"

namespace shoal {

/// The columns of an Adjacency while it is being built.
struct EdgeColumns {
  struct Layout {
    bool wide_neighbors = false;
    bool wide_edge_ids = false;
    bool weighted = false;
    bool timed = false;
  };

  struct Integers {
    Buffer buffer;
    bool wide = false;

    /// Calls `use` with a writable span of either width.
    void visit(const auto& use) const {
      if (wide) {
        use(buffer.as<std::uint64_t>());
      } else {
        use(buffer.as<std::uint32_t>());
      }
    }
  };

  Integers neighbors;
  Integers edge_ids;
  Buffer weights;  ///< They start as 1.
  Buffer times;

  EdgeColumns(std::uint64_t edges, const Layout& layout);

  /// Copies `count` edges from position `from` of `source` to position `to`.
  void copy_from(const Adjacency& source, std::uint64_t from, std::uint64_t count,
                 std::uint64_t to) const;

  /// Orders each list by time, keeping ties as they stand, and sums up the weights.
  [[nodiscard]] Adjacency finish(const KeyIndex& index, std::vector<std::uint64_t> offsets) &&;
};

}  // namespace shoal
