#pragma once

#include <cstdint>
#include <vector>

#include "runtime/core/array.hpp"

namespace shoal {

/// A batch's nodes of one type: the seeds as given, then new nodes in the order first reached.
struct BatchNodes {
  Buffer keys;
  Array string_ids;                    ///< If the type has them, and they were asked for.
  std::vector<std::uint64_t> per_hop;  ///< The seeds, then one count for each hop.
  std::vector<NamedArray> features;
  Buffer trees;  ///< int64, if disjoint: the seed or link that each was sampled for.
};

/// A batch's edges of one type, in order of hop.
struct BatchEdges {
  std::size_t count = 0;
  /// int64, 2 x count: places in BatchNodes::keys of the neighbours, then of the nodes that they
  /// were sampled for.
  Buffer index;
  Buffer ids;                          ///< uint64, if asked for.
  Buffer weights;                      ///< float, if asked for.
  Buffer times;                        ///< int64, if asked for and the type has them.
  std::vector<std::uint64_t> per_hop;  ///< Empty unless the subgraph is directional.
  std::vector<NamedArray> features;
};

/// A sampled subgraph, laid out like the Schema of its version. Its buffers are the caller's.
struct Batch {
  std::uint64_t version = 0;
  std::vector<BatchNodes> nodes;
  std::vector<BatchEdges> edges;
  /// int64, around links: places in BatchNodes::keys of the links' ends, then of the negatives'.
  /// Negative j goes with link j modulo their number. Triplets add no sources.
  Buffer link_sources;
  Buffer link_destinations;

  [[nodiscard]] std::uint64_t bytes() const;
};

/// One hop: entries offsets[i] up to offsets[i + 1] answer input i.
struct Neighbors {
  Buffer offsets;  ///< uint64.
  Buffer keys;
  Buffer weights;   ///< float.
  Buffer edge_ids;  ///< uint64.
};

}  // namespace shoal
