@0xb10384ef3d4ccab9;
# Requests to a replica actor, and from it to the shards.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct OpenRequest {
  # From a server to its replica actor: read the store. Answered by the Version.
}

struct CloseRequest {
  # From a server to its replica actor: give up the directory. Answered by the last Version.
}

struct StageRequest {
  # From the replica actor to a shard: build your partition for this version, but publish nothing.
  # Whatever can refuse the write does so here. The write's rows ride beside it, and so does the
  # segment that all shards fill. Answered by the Version, with the partition beside it.

  version @0 :UInt64;

  union {
    frozenVersion @1 :UInt64;
    # Add the write as layers in memory, and leave those up to this version to a compaction.

    intoSegment @2 :Void;
    # Merge the new layers, and put their columns and those whose segments retire in the new one.
  }
}

struct PublishRequest {
  # From the replica actor to a shard: this version is durable, so make it yours.
  # Never fails, and has no answer.

  version @0 :UInt64;
}

struct FlushRequest {
  # From an embedded graph's client to the replica actor: publish the logged writes that wait.
  # Answered by the Version.
}

struct WorkEnded {
  # From a load, a compaction, a copy of partitions or a question to peers, to the actor that
  # started it; or from that actor to itself, behind the writes that it has yet to queue.
  # Has no answer.
}
