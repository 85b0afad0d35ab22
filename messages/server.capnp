@0xe4c1a7b95d3f6082;
# What a server is asked through gateway.capnp, and what it answers. Both have columns beside them.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";
using Jobs = import "jobs.capnp";
using Metrics = import "metrics.capnp";
using Read = import "read.capnp";
using Replication = import "replication.capnp";
using Schema = import "manifest.capnp".Schema;

using Column = Int32;
# A place in `columns`, or -1 for none.

struct Request {
  protocol @0 :UInt32 = 1;
  # A server refuses any but its own.

  cluster @1 :UInt64;
  # From a Status. A server of another cluster refuses the request. 0 accepts any cluster.

  union {
    status @2 :StatusRequest;
    ping @3 :Void;
    # Answered by `progress` at once, however busy the server is.

    stop @4 :Void;
    # Stops this server, after it has answered.

    # Whole reads. Any server gathers the answer from the owners. Version 0 stands for the newest.
    sample @5 :Read.SampleRequest;
    neighbors @6 :Read.NeighborsRequest;
    features @7 :Read.FeaturesRequest;
    stringIds @8 :Read.StringIdsRequest;
    nodes @9 :Read.NodesRequest;
    randomNodes @10 :Read.RandomNodesRequest;

    part @11 :PartRequest;
    pin @12 :PinRequest;
    write @13 :Commit;
    piece @14 :Piece;
    prepare @15 :Prepare;
    poll @16 :Replication.Poll;

    compact @17 :Void;
    check @18 :Void;
    # These two work on this server's own share, and are answered by its `version` and `checked`.

    job @19 :Jobs.JobRequest;
    vitals @20 :Void;

    walks @21 :Read.WalksRequest;
    # A whole read.

    joinEpoch @22 :JoinEpoch;

    eraseLog @23 :UInt64;
    # Every server has compacted this version, so leave nothing of it in the log.

    tag @24 :Tag;
    # Keep this server's share of a version, which is pinned, on its disk.

    untag @25 :Text;

    tags @26 :Void;

    map @27 :MapRequest;

    drain @28 :UInt64;
    # To the leader: start to empty the server with this id.

    pins @29 :Void;

    edges @30 :Read.EdgesRequest;
    # A whole read.

    diskBytes @31 :Void;
  }
}

struct Reply {
  union {
    done @0 :Void;
    error @1 :Common.Error;
    status @2 :Status;

    progress @3 :UInt64;
    # Grows while the server's long work advances.

    version @4 :UInt64;
    checked @5 :UInt64;
    # Bytes verified.

    batch @6 :Batch;
    neighbors @7 :Neighbors;
    rows @8 :List(Rows);
    # For `features` and `walks`, and one for `stringIds`.

    keys @9 :Column;
    census @10 :Census;
    copy @11 :Copy;
    poll @12 :Replication.PollReply;
    job @13 :Jobs.JobReply;
    vitals @14 :Metrics.Vitals;
    tags @15 :List(Tag);
    map @16 :Map;
    pins @17 :List(PinRequest);
    scanned @18 :List(ScanResult);

    diskBytes @19 :UInt64;
    # The sum of the sizes of the files in the server's directory.
  }
}

struct Tag {
  name @0 :Text;
  version @1 :UInt64;
}

struct StatusRequest {
  knownVersion @0 :UInt64 = 0xffffffffffffffff;
  # The schema is left out if the server is at this version.

  tagged @1 :Bool;
  # If so, the answer has the schema of that version, which a tag or a pin keeps.

  knownRoster @2 :UInt64 = 0xffffffffffffffff;
  # The layout, peers and roster are left out if the roster's revision has this number.
}

struct Status {
  cluster @0 :UInt64;
  # 0 until the server has joined one.

  rank @1 :UInt32;
  layout @2 :Replication.Layout;
  peers @3 :List(Text);
  # Every server's HOST:PORT, by rank. A rank that nobody has is empty.

  state @4 :Text;
  # docs/cluster.md lists them. Only a server that is "serving" vouches for its version.

  version @5 :UInt64;
  # The newest that it can read. At the leader, that is every acknowledged write.

  commit @6 :UInt64;
  # The newest that it knows to be committed.

  schema @7 :Schema;
  nodes @8 :UInt64;
  edges @9 :UInt64;
  # In the partitions that it holds.

  run @10 :UInt64;
  # Random for each start of the server.

  problem @11 :Text;
  # Why it cannot write its log, while it cannot. It still serves the versions that it has.

  isLeader @12 :Bool;
  term @13 :UInt64;
  # Of two servers that say they lead, the one with the lower term has been replaced.

  last @14 :UInt64;
  # The end of its log.

  roster @15 :Replication.Roster;
  # Only on etcd.

  etcdProblem @16 :Text;
  # Why it cannot use etcd, while it cannot.

  id @17 :UInt64;
  # `rank` means nothing until the roster has this id.

  movedBytes @18 :UInt64;
  # What it has received of partitions since it started.
}

struct Rows {
  name @0 :Text;
  dtype @1 :Text;
  # NumPy's name, or "string".

  shape @2 :List(UInt64);
  count @3 :UInt64;
  bytes @4 :Column = -1;
  offsets @5 :Column = -1;
  # Strings only: count + 1 of uint64.
}

struct Batch $Common.copied {
  # Its lists match those of the version's schema.

  version @0 :UInt64;
  nodes @1 :List(Nodes);
  edges @2 :List(Edges);

  linkSources @3 :Column = -1;
  linkDestinations @4 :Column = -1;
  # int64: places among the keys of the links' ends, then of the negatives'.

  struct Nodes $Common.copied {
    keys @0 :Column = -1;
    # uint64: the seeds as given, then new nodes in the order reached.

    stringIds @1 :Rows $Common.byHand;
    perHop @2 :List(UInt64);
    features @3 :List(Rows);
    trees @4 :Column = -1;
    # int64, if disjoint: the seed or link that each node was sampled for.
  }

  struct Edges $Common.copied {
    index @0 :Column = -1;
    # int64, 2 x edges: places among the keys of the neighbours, then of the nodes sampled for.

    ids @1 :Column = -1;
    weights @2 :Column = -1;
    perHop @3 :List(UInt64);
    features @4 :List(Rows);
    times @5 :Column = -1;
  }
}

struct Neighbors $Common.copied {
  offsets @0 :Column;
  # uint64. Entries offsets[i] up to offsets[i + 1] of the others answer key i.

  keys @1 :Column;
  weights @2 :Column;
  # float32.

  edgeIds @3 :Column;
}

struct PartRequest {
  # One step of a read, to a server that holds the partitions of all the keys in column 0 (uint64).
  # Types and features are places in the version's schema. A server that is behind answers
  # not_ready, and one that no longer has the version, version_expired.

  version @0 :UInt64;

  union {
    census @1 :Bool;
    # The keys are partition numbers. True also counts each feature's values.

    retired24 @24 :Void;

    scans @31 :List(Scan);
    # The keys are partition numbers. Answered by `scanned`, in the same order. At most 1,024.

    exist @2 :UInt32;
    # Fails unless every key is a node of this type.

    hop :group {
      # Answered by columns: where each key's picks end (uint32), their neighbours (uint32 or
      # uint64, by the column's size), their edge ids, their weights and their times.

      edgeType @3 :UInt32;
      outgoing @4 :Bool;
      fanout @5 :Int32;
      weighted @6 :Bool;
      replace @7 :Bool;
      draws @8 :UInt64;
      # The generator's state before the key. Column 1, if there is one, has each key's place in a
      # one-hop call, or its tree (uint64), which goes in first. Column 2, if there is one, has the
      # latest time of each key's edges (int64), and column 3 the earliest.

      edgeIds @9 :Bool;
      weights @10 :Bool;
      times @20 :Bool;
      last @21 :Bool;

      countOnly @28 :Bool;
      # Answered instead by one uint64: the most edges that the hop could pick.

      degreesOnly @30 :Bool;
      # Answered instead by a uint64 for each key: how many edges it has to pick from.
    }

    rows :group {
      # Answered by the bytes and, for strings, the offsets.

      table @11 :Table;
      type @12 :UInt32;
      feature @13 :UInt32;
      fill @14 :Read.Fill;
      asStored @27 :Bool;
      # As in a FeaturesRequest.
    }

    listed :group {
      # The nodes of a type, or the sources of an edge type. Answered by one uint64 for each key.

      ofEdges @15 :Bool;
      type @16 :UInt32;
      count @17 :Bool;
      # True: the keys are partition numbers, answered by their counts. False: a key is a place in
      # its partition, times the number of partitions, plus the partition; answered by the node.
    }

    copy :group {
      # The one key is a partition number. Answered by a Copy.

      token @18 :UInt64;
      # 0 starts a copy. Later requests repeat the token of its first reply.

      offset @19 :UInt64;

      versions @29 :List(UInt64);
      # If there are any, the copy has those of them that the server has, with their layers as they
      # are, so that what they share is sent once. 0 stands for the newest, and so may `version`.
    }

    connected :group {
      # Column 1 has another key for each. Answered by a byte for each: 1 if that is a neighbour.
      # Columns 2 and 3 are as for a hop.

      edgeType @22 :UInt32;
      outgoing @23 :Bool;
    }

    changes :group {
      # Since when the rows of a feature of nodes have been as they are. The keys are partition
      # numbers. Answered by uint64: in column 0, for each partition, a version, the server's `run`
      # and its number of nodes; in column 1, each key that changed later, and a version.

      type @25 :UInt32;
      feature @26 :UInt32;
    }
  }

  enum Table {
    nodeFeature @0;
    edgeFeature @1;
    stringIds @2;
  }
}

struct Census $Common.copied {
  nodes @0 :List(Count);
  edges @1 :List(Count);

  struct Count $Common.copied {
    count @0 :UInt64;
    features @1 :List(UInt64);
    minKey @2 :UInt64 $Common.ifMember;
    maxKey @3 :UInt64 $Common.ifMember;
    weightSum @4 :Float64 $Common.ifMember;
    hasNegativeWeight @5 :Bool $Common.ifMember;
    retired6 @6 :List(UInt64) $Common.byHand;
  }
}

struct Scan {
  # Asks for a figure that takes a pass over one table.

  figure @0 :UInt8;
  # 0: degrees. 1: the range of times. 2: rows with a NaN.

  table @1 :UInt8;
  # 2: a feature of nodes. 3: incoming lists. 4: outgoing lists. 5: a feature of edges.

  type @2 :UInt32;
  feature @3 :UInt32;

  mayRead @4 :Bool;
  # If not, the figure is left out unless the server has it on record.
}

struct ScanResult $Common.copied {
  count @0 :UInt64;
  # Nodes that have an edge, or rows that have a NaN.

  least @1 :Int64;
  most @2 :Int64;
  # Of the times, or of those nodes' degrees. If there are none, `least` is the greater.

  histogram @3 :List(UInt64);
  # Entry i counts the nodes that have from 2^i to 2^(i + 1) - 1 edges.

  isLeftOut @4 :Bool;
}

struct Copy {
  # Column 0 is a manifest of the one partition, and column 1 the next bytes of its one segment.
  # In the last reply, further columns are the manifests of further versions.

  token @0 :UInt64;
  bytes @1 :UInt64;
  # The size of that segment.
}

struct MapRequest {
  # From a client that would read the server's share of a version from its files.

  version @0 :UInt64;

  bootId @1 :Text;
  # The client's kernel's. A server on another machine answers `done`.

  bytesMax @2 :UInt64;
  # If the server has more than this in memory alone, it answers with no columns.
}

struct Map {
  # Column 0 is a manifest of the server's share. Column 1 is its segment 0, which has the columns
  # that are in no file yet.

  directory @0 :Data;
  device @1 :UInt64;
  inode @2 :UInt64;
  # The directory's, because a container may have another one at that path.

  run @3 :UInt64;
  # As in its Status. Within one, a segment's id names one file.

  bytes @4 :UInt64;
  # The size of segment 0.
}

struct PinRequest {
  # To every server: keep this version for the next minute, also if it has yet to arrive.

  lease @0 :UInt64;
  # Random. Sending it again renews it.

  version @1 :UInt64;
  release @2 :Bool;
}

struct JoinEpoch {
  # From each trainer that shares an epoch, to the lowest rank that answers. Answered by a `status`
  # with the version that the first of them brought, while its pin lasts, and that version's
  # schema unless it is the sender's.

  epoch @0 :UInt64;
  # The same for all of the epoch's trainers, and for no other epoch.

  rank @1 :UInt64;
  # The trainer's. One that joins again, with another lease, opens the epoch anew.

  lease @2 :UInt64;
  version @3 :UInt64;
  # The newest that the trainer knows of. They are pinned as by a PinRequest.
}

struct Commit {
  # To the leader. Answered by the new `version`. Sending it again, with the same id, applies it once.

  id @0 :UInt64;
  # Random, and not 0.

  after @1 :UInt64;
  # A version from before the first try. If the ids since then are forgotten, the answer is
  # outcome_unknown.

  pieces @2 :UInt32;
  # 0: column 0 is a LoggedWrite of log.capnp. Otherwise every server has this many pieces of it.

  restoredVersion @3 :UInt64;
  # With pieces: if not 0, the graph must be at version 0, and the write makes this version.
}

struct Piece {
  # To every server: its share of the next runs of a large write, as a LoggedWrite in column 0.
  # With no column, it keeps the pieces so far for another minute.

  write @0 :UInt64;
  number @1 :UInt32;
  discard @2 :Bool;

  roster @3 :UInt64;
  partitions @4 :List(UInt32);
  # The number of the roster's revision that the client goes by, and this server's share in that.

  opens @5 :Bool;
  # With no column, to the leader: start no moves while this write is being sent.
}

struct Prepare {
  # From the leader to every server: build this version from the pieces, and keep it durably.

  write @0 :UInt64;
  pieces @1 :UInt32;
  version @2 :UInt64;
  attempt @3 :UInt64;
  # Random. The record that commits the write names it.

  restores @4 :Bool;
  # The version follows version 0, whatever its own number is.

  term @5 :UInt64;
}
