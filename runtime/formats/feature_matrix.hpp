#pragma once

#include "runtime/formats/load.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

/// Reads a matrix in any format as one feature: row i belongs to node i, and creates it.
/// Returns a summary.
std::string read_feature_matrix(const FeatureFile& file, const std::string& type,
                                const LoadOptions& options, WriteBuilder& write);

/// Declares the node type of a matrix's rows. Refuses one with string ids.
std::size_t numbered_node_type(std::string_view file, const std::string& type, WriteBuilder& write);

[[nodiscard]] std::vector<Key> row_keys(std::uint64_t first, std::uint64_t count);

/// Refuses a matrix whose declared size is more than a quarter of the machine's memory.
void require_memory(std::string_view file, std::uint64_t rows, std::uint64_t row_bytes);

}  // namespace shoal
