#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "runtime/matrix/matrix_merge.hpp"
#include "runtime/propagation/hop_dispatch.hpp"

namespace shoal {

/// How many rows a matrix needs if row i belongs to node i. Refuses ids that cannot number rows.
[[nodiscard]] std::uint64_t rows_for_ids(std::span<const Key> sorted_keys, IdKind kind);

/// Multiplies a feature by a power of the normalised adjacency matrix, at one version.
///
/// The servers sum over the edges that they hold, and keep the matrix between hops. Columns are
/// independent: when two such matrices would pass the servers' budget, a few columns at a time go
/// through all the hops. If every replica of some nodes is lost, those columns start again once one
/// is back.
class Propagation {
 public:
  /// Checks the options.
  Propagation(const View& view, Link& link, const PropagateOptions& options, Control& control,
              Observer observer);

  [[nodiscard]] const NodeType& node_type() const;
  [[nodiscard]] std::uint64_t rows() const { return nodes_at(plan_.hops); }
  [[nodiscard]] ValueType result_type() const { return plan_.result_type(view_.schema()); }
  [[nodiscard]] std::uint64_t merge_bytes() const;
  [[nodiscard]] const TaskSummary& summary() const { return summary_; }

  // To bring the result here. Each node's row is its key if `row_is_key`, and otherwise its place
  // in keys(), which rise.

  [[nodiscard]] std::span<const Key> keys();
  void run(MatrixMerge& merge, bool row_is_key);
  void run(const Array& matrix, bool row_is_key);

  // To store it from the servers.

  void keep_result();
  /// See HopDispatch::store. It works the result out again if that has been lost.
  std::uint64_t store(Upload& upload, const Buffer& shape, std::uint64_t newest_version);

 private:
  /// Takes some columns of consecutive rows.
  using TakeBlock = std::function<void(const Area& area, const Buffer& values)>;

  [[nodiscard]] std::uint64_t nodes_at(std::uint32_t step) const;
  /// Runs `work` on an attempt, and again on a new one while that may help.
  void with_attempts(const std::function<void(HopDispatch&)>& work);
  /// The columns from `first` on that go through the hops together.
  [[nodiscard]] TableName slice_at(std::uint32_t first, const HopDispatch& servers) const;
  void fill_tables(HopDispatch& servers, TableName slice, std::uint32_t steps);
  void fetch_result(bool row_is_key, const TakeBlock& take);
  [[nodiscard]] HopDispatch::Advance progress_of(const TableName& table, std::uint64_t done = 0);

  const View& view_;
  Link& link_;
  Control& control_;
  Observer observer_;
  Workspace work_;
  std::unique_ptr<Source> source_;
  PropagationPlan plan_;
  std::uint32_t width_;
  Buffer keys_;
  TaskSummary summary_;
  std::optional<HopDispatch> attempt_;
};

}  // namespace shoal
