#pragma once

#include "runtime/formats/input.hpp"
#include "runtime/formats/load_options.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

/// Reads one node a row: its id, and a feature for each other column. Returns a summary.
std::string read_node_table(Input& input, const std::string& type, const LoadOptions& options,
                            WriteBuilder& write);

}  // namespace shoal
