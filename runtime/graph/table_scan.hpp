#pragma once

#include <limits>
#include <span>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"

// The figures of `shoal info` that take a pass over a table.

namespace shoal {

struct Scan {
  /// The wire has their numbers.
  enum class Figure : std::uint8_t {
    degrees,  ///< Of a table of lists.
    times,    ///< Of a table of lists, or of a feature that is one int64.
    nans,     ///< Of a feature of floats.
  };

  Figure figure = Figure::degrees;
  TableId table = {};
  /// If not, only what the layers have recorded is used. That is enough for the times of edges,
  /// unless some were removed.
  bool may_read = true;

  /// Whether the schema has the table, and the table the figure.
  [[nodiscard]] bool fits(const Schema& schema) const;
};

struct ScanResult {
  /// Nodes that have an edge, or rows that have a NaN.
  std::uint64_t count = 0;
  /// Of the times, or of the degrees of those nodes.
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  std::int64_t most = std::numeric_limits<std::int64_t>::min();
  /// Entry i is how many nodes have from 2^i to 2^(i + 1) - 1 edges.
  std::vector<std::uint64_t> histogram = {};
  bool is_left_out = false;  ///< The other members then mean nothing.

  void add(const ScanResult& more);
};

/// One exact result for each scan, over those partitions. It holds no row or key in memory.
[[nodiscard]] std::vector<ScanResult> scan_tables(const Snapshot& snapshot,
                                                  std::span<const Key> partitions,
                                                  std::span<const Scan> scans, Control& control);

}  // namespace shoal
