#pragma once

#include "runtime/loading/existing_graph.hpp"
#include "runtime/loading/table_features.hpp"

// A node's last row wins, with its empty cells. But a write cannot take a stored value away.

namespace shoal {

/// Drops each of `rows` whose key comes again later. The two vectors have an entry for each row.
void keep_last_rows(std::vector<Key>& keys, std::vector<std::uint64_t>& rows);

/// Throws Errc::unsupported if one of the rows has an empty cell where the graph has a value.
void refuse_blanking(const Table& table, const TableFeatures& features, std::size_t node_type,
                     std::span<const Key> keys, std::span<const std::uint64_t> rows,
                     const ExistingGraph& existing);

/// The rows of one node type in a table that is handed over in pieces. An empty cell comes too late
/// for a value that went with an earlier piece.
class HandedRows {
 public:
  void add(const TableFeatures& features, std::span<const Key> keys,
           std::span<const std::uint64_t> rows);

  /// Whether a row of a later piece has an empty cell, and the key of an earlier row.
  [[nodiscard]] bool has_late_blank() const;

 private:
  std::vector<Key> keys_;
  std::vector<bool> is_late_blank_;
};

}  // namespace shoal
