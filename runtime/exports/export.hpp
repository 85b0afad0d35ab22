#pragma once

#include <filesystem>

#include "runtime/core/observer.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Fills a directory with a CSV file for each type, an ExportIndex, and a script `load.sh` that
/// restores them. A shaped feature of the nodes 0 to n - 1 goes to a .npy file; any other goes into
/// the CSV.
void write_export(const Snapshot& snapshot, const std::filesystem::path& directory,
                  const Observer& observer);

}  // namespace shoal
