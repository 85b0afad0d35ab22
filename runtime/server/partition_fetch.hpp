#pragma once

#include <set>

#include "runtime/cluster/tag_calls.hpp"
#include "runtime/server/server_context.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {

/// Snapshots that hold only some partitions, by version.
using PartialVersions = std::map<std::uint64_t, SnapshotPtr>;

/// Adds a snapshot, or its partitions to the one of that version.
void add_version(PartialVersions& versions, const SnapshotPtr& more);

struct FetchPlan {
  RosterPtr roster;
  std::uint32_t rank = 0;
  std::vector<std::uint32_t> partitions;  ///< Those that the server may not have in full.
  SnapshotPtr current;
  Tags tags;
  /// Versions of partitions that no holder had when they were asked for.
  std::set<std::pair<std::uint64_t, std::uint32_t>> lost;
  std::uint64_t bytes_per_second = 0;
  std::set<std::string> untagged = {};  ///< Tags that must not come back.
};

struct Fetched {
  /// Partitions that were missing, each as of its holder's newest version.
  PartialVersions newest = {};
  PartialVersions kept = {};  ///< For pins and tags.
  TagVersions tags = {};
  std::vector<std::uint32_t> complete = {};  ///< Those of which it lacked nothing.
  std::set<std::pair<std::uint64_t, std::uint32_t>> lost = {};
  std::optional<Error> failure = {};  ///< Why some partition was passed over.
};

/// Finds what the server lacks of the plan's partitions: the newest version, the tags, and of those
/// that are new to it the pinned versions. It fetches that for a few seconds' worth of them, and
/// finishes the writer.
[[nodiscard]] Fetched fetch_lacking(const FetchPlan& plan, ServerContext& server,
                                    SegmentWriter& writer, Control& control);

}  // namespace shoal
