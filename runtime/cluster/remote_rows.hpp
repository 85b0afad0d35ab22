#pragma once

#include <functional>

#include "runtime/cluster/local_reads.hpp"
#include "runtime/cluster/scatter.hpp"
#include "runtime/sampling/row_copy.hpp"

// Puts the rows that servers send, and those that are cached, in the order of their keys.

namespace shoal {

/// Where each key's row is in column 0 of a block's replies, whose sizes it checks.
[[nodiscard]] std::vector<const char*> rows_in_order(const Scatter::Block& block,
                                                     std::size_t row_bytes);

void copy_replies(Scatter& scatter, std::size_t row_bytes, RowCopier& to, Control& control);

/// Reads the rows of one table through its cache.
struct CachedRows {
  const RowCache& cache;
  const RowChanges& changes;
  std::size_t row_bytes;
  /// What the servers send for a key with no value, if anything. It is never cached.
  std::string filled_row;
  std::function<Scatter(std::span<const Key>)> ask;

  void copy(std::span<const Key> keys, RowCopier& to, Control& control) const;
  /// Overwrites the rows at those places of `keys` with the servers'.
  void fetch_into(std::span<const std::size_t> places, std::span<const Key> keys, RowCopier& to,
                  Control& control) const;
};

}  // namespace shoal
