@0xb10384ef3d4ccab9;
# Requests to the sequencer, and from it to the shards.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct OpenRequest {
  # From a server or a client to the sequencer: publish the newest stored version.
}

struct WriteRequest {
  # From a client to the sequencer, with the staged rows beside it.
  # Answered by the new Version once that is durable, or by an Error if nothing changed.
}

struct CloseRequest {
  # From a server to its sequencer: give up the directory. Answered by the last Version.
}

struct StageRequest {
  # From the sequencer to a shard: build your partition for this version, but publish nothing.
  # Whatever can refuse the write does so here.

  version @0 :UInt64;
}

struct PublishRequest {
  # From the sequencer to a shard: this version is durable, so make it yours.
  # Never fails, and has no answer.

  version @0 :UInt64;
}

struct FlushRequest {
  # From a reader's client to the sequencer: apply the logged writes that wait, and publish them.
  # Answered by the Version.
}

struct CompactRequest {
  # From a client to the sequencer: merge all overlays into stored tables, and empty the log.
  # Answered by the Version, which is unchanged.
}

struct WorkEnded {
  # From a background compaction, or a copy of partitions, to the actor that started it.
  # Has no answer.
}
