@0xb82d6f10c47e95a3;
# Between the servers of a cluster, and between one server's actors.
# runtime/replication/replica.hpp describes the protocol, and the fields that it shares.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct Layout {
  servers @0 :UInt32;
  replicas @1 :UInt32;
  partitions @2 :UInt32;
}

struct LogPosition {
  cluster @0 :UInt64;
  term @1 :UInt64;
  last @2 :UInt64;
  lastId @3 :UInt64;
  commit @4 :UInt64;
}

struct Poll {
  # From a server to a peer: what is in your log after mine?

  layout @0 :Layout;
  sender @1 :UInt32;
  receiver @2 :UInt32;
  position @3 :LogPosition;
  mayWait @4 :Bool;
  copying @5 :UInt64;
  prepared @6 :UInt64;
}

struct PollReply {
  # Each column is a Record, from the poller's `last` + 1 on.

  position @0 :LogPosition;
  first @1 :UInt64;
  # The version of the first of them.

  leading @2 :Bool;
  cut @3 :Bool;
  diverged @4 :Bool;
  keepAfter @5 :UInt64;
  abandoned @6 :UInt64;
}

struct Record {
  # One version in a server's log.

  id @0 :UInt64;
  term @1 :UInt64;
  prepared @2 :UInt64;
  # If not 0, the attempt whose prepared version this commits, and the rest is absent.

  write @3 :Data;
  # A LoggedWrite of log.capnp.

  removedEdges @4 :List(Data);
  # For each edge type, the id, source and destination (uint64) of each edge that it removes.

  restores @5 :Bool;
  # A prepared version that follows version 0, whatever its own number is.

  placeInGroup @6 :UInt32;
  # How many records before it rank 0 logged together with it.
}

struct Identity {
  # In the head of a server's log.

  layout @0 :Layout;
  rank @1 :UInt32;
  cluster @2 :UInt64;
  term @3 :UInt64;
  commit @4 :UInt64;
}

struct Tick {
  # From a server to its replica actor, four times a second. Has no answer.
}
