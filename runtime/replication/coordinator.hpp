#pragma once

#include <functional>

#include "runtime/replication/holdings.hpp"
#include "runtime/replication/replica.hpp"

namespace shoal {

/// Rank 0's Replica, as another thread reaches it. Each call waits for its turn there.
struct ReplicaPort {
  std::function<Replica::Admission(std::uint64_t id, std::uint64_t after, std::uint64_t attempt)>
      admit;
  std::function<void(const Entry&)> propose;
  std::function<void()> abandon;
};

/// Rank 0's work on one write: has the owners check or prepare it, logs it, and waits until it is
/// committed and readable. Returns its version. It trusts nothing in the request. Writes take
/// turns.
[[nodiscard]] std::uint64_t coordinate_write(const Request& request, Holdings& holdings,
                                             const ReplicaPort& replica);

}  // namespace shoal
