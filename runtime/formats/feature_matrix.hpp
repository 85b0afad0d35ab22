#pragma once

#include "runtime/formats/input.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

/// Reads a .npy or Matrix Market file as one feature: row i belongs to node i, and creates it.
/// Returns a summary.
std::string read_feature_matrix(Input& input, const std::string& type, const std::string& name,
                                WriteBuilder& write);

/// Declares the node type of a matrix's rows. Refuses one with string ids.
std::size_t numbered_node_type(const Input& input, const std::string& type, WriteBuilder& write);

[[nodiscard]] std::vector<Key> row_keys(std::uint64_t first, std::uint64_t count);

/// Refuses a matrix whose declared size is more than a quarter of the machine's memory.
void require_memory(const Input& input, std::uint64_t rows, std::uint64_t row_bytes);

}  // namespace shoal
