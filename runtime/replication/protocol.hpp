#pragma once

#include <array>
#include <vector>

#include "runtime/core/buffer.hpp"

namespace shoal {

// What replicas store and tell each other.

/// What the protocol knows of one version's write.
struct EntryHeader {
  std::uint64_t version = 0;
  std::uint64_t id = 0;
  std::uint64_t prepared = 0;        ///< For a bulk write: the attempt that every server prepared.
  bool restores = false;             ///< A bulk write that follows version 0, whatever its own is.
  std::uint32_t place_in_group = 0;  ///< How many before it rank 0 logged together with it.

  bool operator==(const EntryHeader&) const = default;
};

struct Entry : EntryHeader {
  Buffer record = {};
};

/// Saved whenever the cluster or the term changes, and when writes pause.
struct Membership {
  std::uint64_t cluster = 0;  ///< Random. 0 on an empty disk, until the server has joined.
  std::uint64_t term = 0;     ///< How many times rank 0 has started with an empty disk.
  std::uint64_t commit = 0;

  bool operator==(const Membership&) const = default;
};

struct LogPosition : Membership {
  std::uint64_t last = 0;     ///< The end of the server's log, all of which is synced.
  std::uint64_t last_id = 0;  ///< 0 if that version came by a copy.
};

struct Poll {
  std::uint32_t sender = 0;
  LogPosition position = {};
  bool may_wait = false;       ///< The answer may be held until there is news, or for a second.
  std::uint64_t copying = 0;   ///< The version that the sender needs a copy of, or 0.
  std::uint64_t prepared = 0;  ///< The attempt that it holds prepared, or 0.
};

struct PollReply {
  LogPosition position = {};
  std::vector<Entry> entries = {};
  bool leading = false;          ///< This is rank 0, and it has joined.
  bool cut = false;              ///< The log no longer has what the poller needs next.
  bool diverged = false;         ///< The two logs tell different histories.
  std::uint64_t keep_after = 0;  ///< Some server still needs the entries after this version.
  std::uint64_t abandoned = 0;   ///< A prepared attempt that will never commit, or 0.
};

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
};

enum class ServerState : std::uint8_t { joining, catching_up, rebuilding, serving, diverged };

[[nodiscard]] constexpr const char* name_of(ServerState state) {
  constexpr std::array names{"joining", "catching up", "rebuilding", "serving", "diverged"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace shoal
