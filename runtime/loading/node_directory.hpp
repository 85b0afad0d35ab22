#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtime/loading/existing_graph.hpp"
#include "runtime/tables/table.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// Tells the type of a node by its id, for edges whose file does not say. It reads the graph's
/// nodes only once it is asked.
class NodeDirectory {
 public:
  NodeDirectory(const WriteBuilder& write, const ExistingGraph& existing)
      : write_(write), existing_(existing), unlisted_types_(write.schema().node_types.size()) {}

  /// Notes nodes that this load adds.
  void add(std::size_t type, std::span<const Key> keys);

  /// The type of the id in a cell of the current row. Throws unless exactly one has it.
  [[nodiscard]] std::size_t type_of(const Table& table, std::size_t column);

 private:
  struct Owners {
    std::uint16_t first;
    std::uint16_t last;
  };

  void enter(std::size_t type, std::span<const Key> keys);

  const WriteBuilder& write_;
  const ExistingGraph& existing_;
  std::size_t unlisted_types_;
  std::vector<std::pair<std::size_t, std::vector<Key>>> added_;
  absl::flat_hash_map<Key, Owners> owners_;
};

}  // namespace shoal
