#pragma once

#include "runtime/relational/row_times.hpp"

namespace shoal {

/// Checks a table that gets new links, and that nobody gave a time. Throws Errc::ambiguous_input if
/// one of its columns may be that time, unless the load `only_proposes`. Lesser doubts are
/// warnings.
void check_for_leaks(const ResolvedTable& table, LoadedRows& rows, const RowTimes& times,
                     const TableLoad& load, bool only_proposes);

}  // namespace shoal
