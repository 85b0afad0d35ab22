#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/core/buffer.hpp"
#include "runtime/replication/roster.hpp"

namespace shoal {

// What replicas store and tell each other.

/// What the protocol knows of one version's write.
struct EntryHeader {
  std::uint64_t version = 0;
  std::uint64_t id = 0;
  std::uint64_t prepared = 0;        ///< For a bulk write: the attempt that every server prepared.
  bool restores = false;             ///< A bulk write that follows version 0, whatever its own is.
  std::uint32_t place_in_group = 0;  ///< How many before it were logged together with it.
  std::uint64_t term = 0;            ///< That of the leader that logged it.

  bool operator==(const EntryHeader&) const = default;
};

struct Entry : EntryHeader {
  Buffer record = {};
};

/// Saved whenever anything but the commit changes, and when writes pause.
struct Membership {
  std::uint64_t cluster = 0;  ///< Random. 0 on an empty disk, until the server has joined.
  /// The server takes no entry from the leader of an earlier one. With fixed peers, it counts how
  /// many times rank 0 has started with an empty disk.
  std::uint64_t term = 0;
  std::uint64_t commit = 0;
  /// The last term in which its log had all that the leader began with, and that term's leader.
  std::uint64_t log_term = 0;
  ServerId log_leader = 1;
  /// A copy of this version is taking the place of a log that ends there, perhaps with other
  /// writes.
  std::uint64_t copied = 0;

  bool operator==(const Membership&) const = default;
};

struct LogPosition : Membership {
  std::uint64_t last = 0;     ///< The end of the server's log, all of which is synced.
  std::uint64_t last_id = 0;  ///< 0 if that version came by a copy.
  std::uint64_t last_term = 0;
  Revision roster = {};

  [[nodiscard]] bool ends_as(const LogPosition& other) const {
    return last == other.last && last_id == other.last_id && last_term == other.last_term;
  }
};

struct Poll {
  ServerId sender = 0;
  LogPosition position = {};
  bool may_wait = false;       ///< The answer may be held until there is news, or for a second.
  std::uint64_t copying = 0;   ///< The version that the sender needs a copy of, or 0.
  std::uint64_t prepared = 0;  ///< The attempt that it holds prepared, or 0.
};

struct PollReply {
  LogPosition position = {};
  std::vector<Entry> entries = {};
  bool leading = false;
  bool cut = false;              ///< The log no longer has what the poller needs next.
  bool diverged = false;         ///< With fixed peers: the two logs tell different histories.
  std::uint64_t keep_after = 0;  ///< Some server still needs the entries after this version.
  std::uint64_t abandoned = 0;   ///< A prepared attempt that will never commit, or 0.
  LogPosition asked = {};        ///< The poller's, as the poll gave it.
  std::optional<std::uint64_t> rewind_to = {};  ///< The poller's later entries are not in this log.
};

/// A candidate has been elected, and is still making sure that it has every committed write.
enum class ReplicaRole : std::uint8_t { follower, candidate, leader };

/// A version that a server has built and stored, but not committed.
struct Prepared {
  std::uint64_t attempt = 0;  ///< 0 if there is none.
  std::uint64_t version = 0;
};

/// What a server finds on its disk.
struct StoredReplica {
  Membership membership = {};
  std::uint64_t checkpoint = 0;  ///< The version that its segments hold.
  std::vector<EntryHeader> log = {};
  Prepared prepared = {};
  ServerId id = 1;
};

enum class ServerState : std::uint8_t {
  joining,
  catching_up,
  rebuilding,
  serving,
  diverged,
  drained
};

[[nodiscard]] constexpr const char* name_of(ServerState state) {
  constexpr std::array names{"joining", "catching up", "rebuilding",
                             "serving", "diverged",    "drained"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace shoal
