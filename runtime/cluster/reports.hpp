#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/schema.hpp"
#include "runtime/replication/roster.hpp"

namespace shoal {

/// What a server says of itself. messages/server.capnp describes the fields.
struct ServerStatus {
  std::uint64_t cluster = 0;
  std::uint32_t rank = 0;
  RosterPtr roster = {};  ///< Null if the asker has it.
  std::string state = {};
  std::uint64_t version = 0;
  std::uint64_t commit = 0;
  std::uint64_t last = 0;
  ServerId id = 0;
  bool is_leader = false;
  std::uint64_t term = 0;
  std::uint64_t nodes = 0;
  std::uint64_t edges = 0;
  std::uint64_t run = 0;
  std::uint64_t moved_bytes = 0;
  std::shared_ptr<const Schema> schema = {};  ///< Null if the asker has it.
  std::string problem = {};                   ///< Why it is down, or cannot write.
  std::string etcd_problem = {};

  [[nodiscard]] const Member& member() const { return *roster->find(id); }
  [[nodiscard]] bool is_serving() const { return state == "serving"; }
  [[nodiscard]] bool is_down() const { return state == "down"; }
  /// The state for people, which tells a server that only serves reads from one that is well.
  [[nodiscard]] std::string shown_state() const {
    return is_down() || problem.empty() ? state : "cannot write";
  }
};

/// How many copies of partitions are on those of a cluster's servers that are down.
[[nodiscard]] inline std::size_t missing_replicas(const std::vector<ServerStatus>& servers) {
  Ranks up;
  for (const ServerStatus& server : servers) {
    if (!server.is_down()) up.push_back(server.rank);
  }
  return servers.at(0).roster->missing_replicas(up);
}

/// What a handle has put on the network. A server in its own process adds only to the rounds.
struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t rounds = 0;  ///< Steps of reads, each of which asks its servers all at once.
};

}  // namespace shoal
