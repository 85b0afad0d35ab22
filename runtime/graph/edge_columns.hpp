#pragma once

#include <vector>

#include "runtime/graph/layer.hpp"

namespace shoal {

/// The columns of a layer of lists while it is being built.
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
  bool weighted;

  EdgeColumns(std::uint64_t edges, const Layout& layout);

  /// Edges that lie together both in a source and here.
  struct Stretch {
    std::uint64_t from;
    std::uint64_t to;
    std::uint64_t count;

    static void append(std::vector<Stretch>& all, const Stretch& next) {
      const bool continues = !all.empty() && all.back().from + all.back().count == next.from &&
                             all.back().to + all.back().count == next.to;
      if (continues) {
        all.back().count += next.count;
      } else {
        all.push_back(next);
      }
    }
  };

  void copy_from(const Layer& source, std::span<const Stretch> stretches) const;

  /// Calls `use` with each column as a span, which may be empty.
  void for_each(const auto& use) const {
    neighbors.visit(use);
    edge_ids.visit(use);
    use(weights.as<float>());
    use(times.as<std::int64_t>());
  }

  /// Orders each list by time, and keeps ties as they stand.
  void sort_by_time(std::span<const std::uint64_t> offsets) const;

  /// The lists are in order. The totals are those of these edges alone.
  [[nodiscard]] Layer finish(const KeyIndex& index, std::vector<std::uint64_t> offsets) &&;
};

}  // namespace shoal
