#pragma once

#include <functional>

#include "runtime/exports/edges_by_id.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// Takes one type's rows of a restore one by one, and hands them to the write in chunks.
class RestoredRows {
 public:
  enum class Kind : std::uint8_t { nodes, edges };

  RestoredRows(WriteBuilder& write, Kind kind, std::size_t type);

  void add_node(Key key);
  /// In ascending order of id.
  void add_edge(const EdgeRow& edge);
  /// For a node, or for an edge by its id. Both may come before or after their values.
  void add_value(std::size_t feature, Key key, std::string_view bytes);

  /// Call after the last row.
  void flush();

 private:
  struct Values {
    std::vector<Key> keys;
    StringList rows;
  };

  void count(std::size_t bytes);

  WriteBuilder& write_;
  Kind kind_;
  std::size_t type_;
  std::vector<Key> keys_;  // Of the nodes, or the edges' ids.
  std::vector<Key> sources_;
  std::vector<Key> destinations_;
  std::vector<float> weights_;
  std::vector<std::int64_t> times_;
  std::vector<Values> values_;
  std::size_t bytes_ = 0;
};

}  // namespace shoal
