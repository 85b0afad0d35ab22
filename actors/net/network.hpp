#pragma once

#include <memory>
#include <optional>

#include "runtime/cluster/certificates.hpp"
#include "runtime/cluster/waiting.hpp"

namespace shoal {

struct NetworkOptions {
  std::optional<Credentials> credentials = {};
  /// A server that answers nothing for this long, not even a ping, counts as down until it does.
  Seconds silence{2};
  bool is_server = false;
  bool own_user_only = false;  ///< Believes no server that another user runs.
};

/// A Transport over Cap'n Proto RPC, with one thread and one connection for each server.
[[nodiscard]] std::shared_ptr<Transport> make_network(NetworkOptions options);

}  // namespace shoal
