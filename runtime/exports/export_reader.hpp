#pragma once

#include "runtime/exports/export_index.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// Gives an export's rows to a write that restores its schema. The index says what each column
/// is, so nothing is worked out from the files, and a file that disagrees with it is refused.
void read_export(const std::filesystem::path& directory, const ExportIndex& index,
                 WriteBuilder& write);

}  // namespace shoal
