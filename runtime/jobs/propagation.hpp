#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/jobs/hop_dispatch.hpp"
#include "runtime/jobs/propagate_options.hpp"
#include "runtime/matrix/matrix_merge.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// How many rows a matrix needs if row i belongs to node i. Refuses ids that cannot number rows.
[[nodiscard]] std::uint64_t rows_for_ids(std::span<const Key> sorted_keys, IdKind kind);

/// Multiplies a feature by a power of the normalised adjacency matrix, at one version.
///
/// The servers sum over the edges that they hold, and this side keeps the matrix between hops, so
/// that a lost server loses nothing. Columns are independent: when two such matrices would pass the
/// memory budget, a few columns at a time go through all the hops, and the mergers join them.
class Propagation {
 public:
  /// Checks the options, and lists the nodes.
  Propagation(const View& view, Link& link, bool is_embedded, const PropagateOptions& options,
              Control& control, Observer observer);

  [[nodiscard]] const NodeType& node_type() const {
    return view_.schema().node_types[edges_.destination];
  }
  [[nodiscard]] std::span<const Key> keys() const { return destinations_.as<const Key>(); }
  [[nodiscard]] const ValueType& result_type() const { return result_type_; }
  [[nodiscard]] std::uint64_t merge_bytes() const { return memory_bytes_ / 8; }
  [[nodiscard]] const HopDispatch& dispatch() const { return dispatch_; }

  /// Each node's row is its key, if `row_is_key`, and otherwise its place in keys().
  void run(MatrixMerge& merge, bool row_is_key);

 private:
  [[nodiscard]] Buffer list_keys(std::size_t type);
  [[nodiscard]] Buffer find_scales();
  void gather(std::size_t first_column, const HopDispatch::Take& take);
  void run_slice(std::size_t first_column, bool reads_in_place, const HopDispatch::Take& take);

  const View& view_;
  Control& control_;
  Observer observer_;
  Workspace work_;
  std::unique_ptr<Source> source_;
  HopTask task_;
  const EdgeType& edges_;
  std::uint64_t hops_;
  std::uint64_t memory_bytes_;
  std::size_t feature_ = 0;
  ValueType input_type_;
  ValueType result_type_;
  std::size_t width_ = 0;
  Buffer sources_;
  Buffer destinations_;
  Buffer scales_;
  HopDispatch dispatch_;
};

}  // namespace shoal
