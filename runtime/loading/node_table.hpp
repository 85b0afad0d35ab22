#pragma once

#include "runtime/loading/destination.hpp"

namespace shoal {

/// The node type that a load's --type stands for.
[[nodiscard]] std::string node_type_for(const std::string& type, const Schema& schema);

/// The column of a node table's ids: by --id, then the header, then position.
[[nodiscard]] std::size_t claim_id(Table& table, Destination& to);

/// Reads one node a row: its id, perhaps its type, and a feature for each other column.
void read_node_table(Table& table, Destination& to);

}  // namespace shoal
