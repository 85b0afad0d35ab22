#pragma once

#include <filesystem>

#include "runtime/core/observer.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Verifies every checksum, even those verified before, and returns how many bytes that covered.
/// Throws Errc::damaged naming each damaged file.
std::uint64_t check_snapshot(const Snapshot& snapshot, const Observer& observer);

struct BackupSource {
  std::uint64_t version;
  const Schema& schema;
  std::uint32_t partitions;
  std::function<Partition(std::uint32_t)> partition;  ///< With every table flat.
};

/// Copies a version, verifying it, into a new graph directory.
void backup(const BackupSource& source, const std::filesystem::path& target,
            const Observer& observer);

}  // namespace shoal
