#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/graph/schema.hpp"

namespace shoal {

inline constexpr std::string_view export_index_name = "graph.json";

/// What an export's `graph.json` says: all that its tables cannot. See docs/storage.md.
struct ExportIndex {
  struct Nodes {
    std::uint64_t rows = 0;
    std::vector<bool> in_matrix = {};  ///< By feature: it has a .npy file, and no column.
  };

  struct Edges {
    std::uint64_t rows = 0;
    bool has_ids = false;  ///< If not, an edge's id is its row.
  };

  std::uint64_t version = 0;
  Schema schema = {};
  std::vector<Nodes> nodes = {};  ///< These two match the schema's types.
  std::vector<Edges> edges = {};

  [[nodiscard]] std::string nodes_file(std::size_t type) const;
  [[nodiscard]] std::string matrix_file(std::size_t type, std::size_t feature) const;
  [[nodiscard]] std::string edges_file(std::size_t type) const;

  [[nodiscard]] std::vector<std::string> nodes_header(std::size_t type) const;
  [[nodiscard]] std::vector<std::string> edges_header(std::size_t type) const;

  [[nodiscard]] std::string to_json() const;
  /// Checks the schema as a write would.
  [[nodiscard]] static ExportIndex read(const std::filesystem::path& path);
};

}  // namespace shoal
