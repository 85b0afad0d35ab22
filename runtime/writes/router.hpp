#pragma once

#include <span>

#include "runtime/graph/staging_area.hpp"
#include "runtime/writes/write.hpp"

namespace shoal {

/// A run has at most this many rows, so that it is grouped within the cache.
inline constexpr std::size_t run_rows_max = std::size_t{1} << 16;

/// Edges as parallel arrays. `weights`, `times` and `places` may be empty.
struct EdgeArrays {
  std::span<const Key> sources;
  std::span<const Key> destinations;
  std::span<const float> weights = {};
  std::span<const std::int64_t> times = {};
  /// For a restore: each edge's place among the write's edges of its type, in ascending order.
  std::span<const std::uint64_t> places = {};
  bool are_dates = false;  ///< The times were converted to the graph's unit.

  /// Throws unless the lengths agree, and the weights are finite.
  void check() const;
};

/// Groups chunks of input by partition, keeping their order of arrival, and stages them as runs.
class Router {
 public:
  explicit Router(Partitioner partitioner) : partitioner_(partitioner) {}

  /// `values` may be null. Its rows from `first_row` on belong to `keys`.
  [[nodiscard]] RowRun route_rows(std::span<const Key> keys, const ArrayView* values,
                                  std::size_t first_row);

  /// Any places are from `first_edge` on, and less than `run_rows_max` beyond it.
  [[nodiscard]] EdgeRun route_edges(const EdgeArrays& edges, Direction direction,
                                    std::uint64_t first_edge);

  [[nodiscard]] std::uint64_t staged_bytes() const { return staging_.kept_bytes(); }

  /// Lets the memory go with the runs so far. See StagingArea.
  void start_afresh(std::optional<BufferPool> pool) { staging_.start_afresh(std::move(pool)); }

 private:
  /// Fills `order_`.
  [[nodiscard]] RunStarts group(std::span<const Key> keys);

  template <class To, class From>
  [[nodiscard]] Buffer stage(std::span<const From> values);
  [[nodiscard]] IntegerColumn stage_keys(std::span<const Key> keys);

  Partitioner partitioner_;
  StagingArea staging_{{}};
  Scratch<std::uint16_t> partitions_;
  Scratch<std::uint16_t> order_;
  Scratch<std::byte> grouped_;
};

}  // namespace shoal
