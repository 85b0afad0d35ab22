#pragma once

#include <functional>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Gives the same rows of whichever feature is asked for.
using ReadRows = std::function<Array(const ValueTable&, const Fill&)>;

/// A table's columns of one kind, side by side in order of name.
///
/// Numbers are float32, with NaN for no value. Categories are int64 codes, with -1, and false and
/// true have the codes 0 and 1. Dates are int64, with the least one, which is NumPy's NaT.
/// Unless the rows `are_nodes`, an unknown one has no value in any column.
[[nodiscard]] Array read_column_group(Source& source, std::size_t node_type, ColumnKind kind,
                                      std::size_t rows, bool are_nodes, const ReadRows& read);

}  // namespace shoal
