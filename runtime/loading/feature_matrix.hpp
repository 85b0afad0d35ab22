#pragma once

#include "runtime/graph/write_builder.hpp"
#include "runtime/loading/load_request.hpp"

namespace shoal {

/// Reads a matrix in any format as one feature: row i belongs to node i, and creates it.
/// Returns a summary.
std::string read_feature_matrix(const FeatureFile& file, const std::string& type,
                                const LoadOptions& options, WriteBuilder& write);

/// Declares the node type of a matrix's rows. Refuses one with string ids.
std::size_t numbered_node_type(std::string_view file, const std::string& type, WriteBuilder& write);

[[nodiscard]] std::vector<Key> row_keys(std::uint64_t first, std::uint64_t count);

/// A tiny file can declare any size. These refuse one of over a quarter of this process's memory.
void require_memory(std::string_view file, std::uint64_t rows, std::uint64_t row_bytes);
void require_room_for_nodes(std::string_view file, std::uint64_t count);

}  // namespace shoal
