#pragma once

#include <optional>
#include <span>

#include "runtime/replication/roster.hpp"

namespace shoal {

/// What a server tells a client of its versions.
struct VersionReport {
  ServerId id = 0;
  bool is_leader = false;
  bool is_serving = false;
  std::uint64_t term = 0;
  std::uint64_t version = 0;  ///< The newest that it can read.
  std::uint64_t commit = 0;
  std::uint64_t last = 0;
};

struct NewestVersion {
  /// The place of the report to go by: the leader's, or else the newest. None if no server serves
  /// all that is known to be committed.
  std::optional<std::size_t> report = {};
  /// No server can have acknowledged or shown a later version before these were asked.
  bool is_certain = false;
  /// The place of a leader that serves, and that none of these knows to have been replaced.
  std::optional<std::size_t> leader = {};
  bool is_leader_confirmed = false;
};

/// A leader on etcd may have been replaced and not know it. But a takeover fences off all but
/// `replicas - 1` members, so it has not been if `replicas` of them are still in its term. Without
/// the leader, a version is certain if so many logs end there that no commit could have missed
/// them.
///
/// A leader may be asked again until it can read the write that it had under way. Its `last` is
/// then that of its first answer.
[[nodiscard]] NewestVersion newest_version(const Roster& roster,
                                           std::span<const VersionReport> reports);

}  // namespace shoal
