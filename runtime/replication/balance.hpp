#pragma once

#include "runtime/replication/roster.hpp"

namespace shoal {

/// Gives partitions targets, so that they leave the members that are not `staying`, and those that
/// are also `up` end with even shares. It moves as few as it can, and none to a member that is
/// down.
void choose_targets(Roster& roster, const Ranks& staying, const Ranks& up);

/// Orders each partition's holders so that the servers are home to about as many. Partitions with
/// the same holders mostly get the same home, because a client sends a request for each order.
void choose_homes(Roster& roster);

}  // namespace shoal
