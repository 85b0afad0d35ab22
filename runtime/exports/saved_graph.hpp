#pragma once

#include <filesystem>
#include <functional>

#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// One whole version of a graph, to be restored.
struct SavedGraph {
  std::uint64_t version = 0;
  Schema schema;
  /// Gives its nodes, edges and values to a write on which restore() was called.
  std::function<void(WriteBuilder&)> read_rows;
};

/// From a graph's directory, such as a backup, or from an export's.
[[nodiscard]] SavedGraph open_saved_graph(const std::filesystem::path& directory);

}  // namespace shoal
