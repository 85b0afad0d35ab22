#pragma once

#include "runtime/formats/input.hpp"
#include "runtime/formats/load_options.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

/// The type that edge files go to. With a relation column, only its two node types count.
[[nodiscard]] EdgeTypeName edge_type_for(const LoadOptions& options, const Schema& schema);

/// Reads one edge a row, or one for each entry of a Matrix Market file. Returns a summary.
std::string read_edge_list(Input& input, const EdgeTypeName& type, const LoadOptions& options,
                           WriteBuilder& write);

}  // namespace shoal
