#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/layout.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {

/// What a server says of itself. messages/server.capnp describes the fields.
struct ServerStatus {
  std::uint64_t cluster = 0;
  std::uint32_t rank = 0;
  ClusterLayout layout = {};
  std::vector<std::string> peers = {};
  std::string state = {};
  std::uint64_t version = 0;
  std::uint64_t commit = 0;
  std::uint64_t nodes = 0;
  std::uint64_t edges = 0;
  std::uint64_t run = 0;
  std::shared_ptr<const Schema> schema = {};  ///< Null if the asker has it.
  std::string problem = {};                   ///< Why it is down, or cannot write.

  [[nodiscard]] bool is_serving() const { return state == "serving"; }
  [[nodiscard]] bool is_down() const { return state == "down"; }
  /// The state for people, which tells a server that only serves reads from one that is well.
  [[nodiscard]] std::string shown_state() const {
    return is_down() || problem.empty() ? state : "cannot write";
  }
};

/// What a handle has put on the network. A server in its own process adds only to the rounds.
struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t rounds = 0;  ///< Steps of reads, each of which asks its servers all at once.
};

}  // namespace shoal
