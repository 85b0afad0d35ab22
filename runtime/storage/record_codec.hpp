#pragma once

#include "messages/replication.capnp.h"
#include "runtime/graph/layout.hpp"
#include "runtime/replication/protocol.hpp"
#include "runtime/writes/write.hpp"

// The rows of a log, as messages/replication.capnp has them.

namespace shoal {

void write_layout(const ClusterLayout& layout, wire::Layout::Builder out);
[[nodiscard]] ClusterLayout read_layout(wire::Layout::Reader in);

void write_roster(const Roster& roster, wire::Roster::Builder out);
/// Throws Errc::bad_format unless it fits together.
[[nodiscard]] RosterPtr read_roster(wire::Roster::Reader in);

/// Whose a directory is.
struct Identity {
  ClusterLayout layout;  ///< It has 0 servers if the server is on etcd.
  std::uint32_t rank = 0;
  Membership membership = {};
  ServerId id = rank + 1;
  RosterPtr roster = {};  ///< Null until it has found its cluster on etcd.
};

[[nodiscard]] std::string encode_identity(const Identity& identity);
[[nodiscard]] Identity read_identity(std::string_view bytes);

/// `write` is a LoggedWrite, or empty for a bulk write.
[[nodiscard]] Entry make_entry(const EntryHeader& header, std::string_view write,
                               const std::vector<std::vector<EdgeEnds>>& removed_edges);
[[nodiscard]] Entry read_entry(std::uint64_t version, Buffer record);
[[nodiscard]] Write write_of(const Entry& entry);

}  // namespace shoal
