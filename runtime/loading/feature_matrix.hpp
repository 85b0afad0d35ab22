#pragma once

#include "runtime/loading/destination.hpp"

namespace shoal {

/// Reads each of the request's matrices, in any format, as one feature. Their rows belong to the
/// nodes that RowIds gives, and create them.
void read_feature_matrices(const LoadRequest& request, Destination& to);

/// Declares the node type of a matrix's rows. Refuses one with string ids.
std::size_t numbered_node_type(std::string_view file, const std::string& type, WriteBuilder& write);

[[nodiscard]] std::vector<Key> row_keys(std::uint64_t first, std::uint64_t count);

/// A tiny file can declare any size. These refuse one of over a quarter of this process's memory.
void require_memory(std::string_view file, std::uint64_t rows, std::uint64_t row_bytes);
void require_room_for_nodes(std::string_view file, std::uint64_t count);

}  // namespace shoal
