#pragma once

#include "runtime/tables/table.hpp"

namespace shoal {

/// For two columns that are about to be taken for an edge's ends only because they come first.
/// Throws Errc::ambiguous_input if the header or the first rows point to other columns, as they do
/// in "payment_id,sender,receiver". The columns that have a use must have been claimed.
void refuse_other_ends(const Table& table, std::size_t first, std::size_t second);

}  // namespace shoal
