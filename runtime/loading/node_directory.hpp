#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "runtime/graph/write_builder.hpp"
#include "runtime/loading/table.hpp"

namespace shoal {

/// The keys of every node of a type that the graph had before the load.
using ListNodes = std::function<Buffer(const std::string& node_type)>;

/// Tells the type of a node by its id, for edges whose file does not say. It reads the graph's
/// nodes only once it is asked.
class NodeDirectory {
 public:
  NodeDirectory(const WriteBuilder& write, ListNodes list_nodes)
      : write_(write),
        list_nodes_(std::move(list_nodes)),
        unlisted_types_(write.schema().node_types.size()) {}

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
  ListNodes list_nodes_;
  std::size_t unlisted_types_;
  std::vector<std::pair<std::size_t, std::vector<Key>>> added_;
  absl::flat_hash_map<Key, Owners> owners_;
};

}  // namespace shoal
