#pragma once

#include <filesystem>

#include "runtime/core/observer.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// In quotes, if it would not read back without.
[[nodiscard]] std::string csv_cell(const std::string& text);

/// Fills a directory with a CSV file for each type, and a script `load.sh` with the
/// `shoal load` commands that read them back. A shaped feature of the nodes 0 to n - 1 goes to a
/// .npy file; any other goes into the CSV.
void write_export(const Snapshot& snapshot, const std::filesystem::path& directory,
                  const Observer& observer);

}  // namespace shoal
