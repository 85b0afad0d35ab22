#pragma once

#include <filesystem>

#include "runtime/core/observer.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Verifies every checksum, even those verified before, and returns how many bytes that covered.
/// Throws Errc::damaged naming each damaged file.
std::uint64_t check_snapshot(const Snapshot& snapshot, const Observer& observer);

/// Copies the snapshot, verifying it, into a new graph directory with the same version.
void back_up(const Snapshot& snapshot, const std::filesystem::path& target,
             const Observer& observer);

/// Calls `fill` with a hidden directory that becomes `target` only if it returns. Refuses a target
/// that exists, unless it is an empty directory.
void create_directory_atomically(const std::filesystem::path& target,
                                 const std::function<void(const std::filesystem::path&)>& fill);

}  // namespace shoal
