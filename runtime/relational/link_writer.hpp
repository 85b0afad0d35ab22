#pragma once

#include "runtime/relational/row_times.hpp"

namespace shoal {

/// Adds and removes the edges of every foreign key whose rows, parents or times the load changes.
///
/// Each edge has the time of its source. Its list is then in order of its neighbours' times, and
/// those that a seed may see are a prefix of it.
void write_links(RowTimes& times, TableLoad& load);

}  // namespace shoal
