#pragma once

#include "runtime/loading/destination.hpp"

// The node files of Paddle's graph engine: type, id and then one "name value value ..." for each
// feature, with tabs between.

namespace shoal {

/// True if the first rows are a word and a number, and the words are types: one is `--type`, or
/// they repeat.
[[nodiscard]] bool is_paddle_node_file(Input& input, const LoadOptions& options);

/// Reads the rows of `--type`, or all rows if that is not given.
void read_paddle_nodes(Input& input, const LoadOptions& options, Destination& to);

}  // namespace shoal
