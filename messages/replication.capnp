@0xb82d6f10c47e95a3;
# Between the servers of a cluster, and between one server's actors.
# runtime/replication/replica.hpp describes the protocol, and the fields that it shares.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";

struct Layout $Common.copied {
  servers @0 :UInt32;
  replicas @1 :UInt32;
  partitions @2 :UInt32;
}

struct LogPosition $Common.copied {
  cluster @0 :UInt64;
  term @1 :UInt64;
  last @2 :UInt64;
  lastId @3 :UInt64;
  commit @4 :UInt64;
  logTerm @5 :UInt64;
  lastTerm @6 :UInt64;
  roster @7 :Revision;
}

struct Poll {
  # From a server to a peer: what is in your log after mine?

  layout @0 :Layout;
  unused1 @1 :UInt32;
  unused2 @2 :UInt32;
  position @3 :LogPosition;
  mayWait @4 :Bool;
  copying @5 :UInt64;
  prepared @6 :UInt64;

  sender @7 :UInt64;
  receiver @8 :UInt64;
  # Their ids.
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
  asked @7 :LogPosition;
  rewindTo @8 :Int64 = -1;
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
  # How many records before it the leader logged together with it.
}

struct Identity {
  # In the head of a server's log.

  layout @0 :Layout;
  rank @1 :UInt32;
  # Of a server with fixed peers. One on etcd has 0 `servers`, and the last five fields.

  cluster @2 :UInt64;
  term @3 :UInt64;
  commit @4 :UInt64;

  id @5 :UInt64;
  logTerm @6 :UInt64;
  logLeader @7 :UInt64;
  roster @8 :Roster;
  copied @9 :UInt64;
}

# runtime/replication/roster.hpp and coordinator.hpp describe the fields of the rest.

struct Revision $Common.copied {
  term @0 :UInt64;
  number @1 :UInt64;
}

struct Roster $Common.copied {
  # In etcd, at /shoal/NAME/1/roster. The 1 is the version of these three formats.

  cluster @0 :UInt64;
  revision @1 :Revision;
  replicas @2 :UInt32;
  members @3 :List(Member);
  partitions @4 :List(Placement);

  struct Member $Common.copied {
    id @0 :UInt64;
    rank @1 :UInt32;
    address @2 :Text;
    phase @3 :UInt8;
    isDraining @4 :Bool;
  }

  struct Placement $Common.copied {
    holders @0 :List(UInt32);
    targets @1 :List(UInt32);
  }
}

struct Claim $Common.copied {
  # At /shoal/NAME/1/leader, under its server's lease. The last one stays at /shoal/NAME/1/term.

  id @0 :UInt64;
  term @1 :UInt64;
}

struct Registration $Common.copied {
  # At /shoal/NAME/1/servers/ID, under its server's lease.

  id @0 :UInt64;
  address @1 :Text;
  cluster @2 :UInt64;
  term @3 :UInt64;
  layout @4 :Layout;
  roster @5 :Revision;
  ready @6 :List(UInt32);
}

struct Tick {
  # From a server to its replica actor, four times a second. Has no answer.
}
