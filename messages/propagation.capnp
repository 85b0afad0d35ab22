@0xc95d1e7a3b28f640;
# Propagation. A client opens it on every server, and then sends tasks that name ranges of rows.
# The matrices between hops, called tables, stay on the servers.
#
# Step 0 reads the feature, and step s is hop s. Each step fills a table with some of the columns.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";

struct PropagationCall {
  id @0 :UInt64;
  # Random. A server that does not have it open answers not_found.

  union {
    keep @1 :Void;
    # For another minute.

    open @2 :PropagationPlan;
    # Answered by an Opened.

    close @3 :Void;

    task @4 :HopTask;
    # These two are answered by a TaskReport.

    store @5 :StoreTask;

    block @6 :TableBlock;
    # From a worker to a merger.
  }
}

struct PropagationPlan $Common.copied {
  # docs/propagation.md describes the options.

  job @0 :Text;
  version @1 :UInt64;
  feature @2 :UInt32;

  path @3 :List(Hop);
  hops @4 :UInt32;
  # The path is followed from its start, again and again, for this many hops.

  struct Hop $Common.copied {
    edgeTypes @0 :List(UInt32);
    # They all join the same node types.
  }

  norm @5 :Norm;
  enum Norm {
    gcn @0;
    mean @1;
    sum @2;
  }

  selfLoops @6 :SelfLoops;
  enum SelfLoops {
    add @0;
    remaining @1;
    none @2;
  }

  weighted @7 :Bool;
  restart @8 :Float64;
  clampLow @9 :Float64;
  clampHigh @10 :Float64;

  hasFill @11 :Bool;
  fill @12 :Float64;

  device @13 :Device;
  enum Device {
    cpu @0;
    faster @1;
    # Whichever has been measured to be faster.

    opencl @2;
    fpga @3;
  }

  memoryBytes @14 :UInt64;
  # What each server's tables may take, or 0 for its default. One that does not fit goes to a file.

  keepsResult @16 :Bool;
  # The last step's tables stay, in files, to be stored.

  readsInPlace @17 :Bool;
  # Every server holds every partition, so the first hop reads the feature where it is stored. The
  # first table then has only each node's scale, and is left out unless the norm is gcn.

  orders @15 :List(RowOrder);
  # One for each node type on the path.

  struct RowOrder $Common.copied {
    # A table has the nodes of these partitions in turn, each partition's in order of key.

    nodeType @0 :UInt32;
    partitions @1 :List(UInt32);
    counts @2 :List(UInt64);

    isConsecutive @3 :Bool;
    lowestKey @4 :UInt64;
    # Unless the keys are consecutive, the servers must be sent them too.
  }
}

struct Opened $Common.copied {
  memoryBytes @0 :UInt64;
  cores @1 :UInt32;
  # What the server has for it.
}

struct TableName $Common.copied {
  step @0 :UInt32;
  firstColumn @1 :UInt32;
  width @2 :UInt32;
  # 0 names the keys of the step's nodes.
}

struct HopTask $Common.copied {
  # To a server that holds the nodes: work out some rows of a table.

  table @0 :TableName;

  first @1 :UInt64;
  count @2 :UInt64;
  recipients @3 :List(UInt32);
  # The rows go to the mergers of the servers with these ranks. With a count of 0, the nodes are
  # instead those in column 0 (uint64), and column 0 of the answer has their rows.
}

struct TableBlock $Common.copied {
  # Column 0 has rows of a table, from `first` on. Sending them again changes nothing.

  table @0 :TableName;
  first @1 :UInt64;
}

struct PieceOrder $Common.copied {
  # Has a server send a Piece of a write in its client's place. Column 0 is that write, as a
  # LoggedWrite with one feature for each of its node types, and no rows.

  write @0 :UInt64;
  number @1 :UInt32;
  roster @2 :UInt64;
}

struct StoreTask $Common.copied {
  # To a server that has these rows of the last step's tables: make them a piece of a write.

  piece @0 :PieceOrder;
  first @1 :UInt64;
  count @2 :UInt64;

  newestVersion @3 :UInt64;
  # It fails unless this version still has the nodes.
}

struct TaskReport $Common.copied {
  ranOn @0 :Text;
  warnings @1 :List(Text);

  missed @2 :List(Miss);
  # The recipients that did not take its rows.

  struct Miss $Common.copied {
    rank @0 :UInt32;
    code @1 :Text;
    message @2 :Text;
  }

  nonzeros @3 :UInt64;
  # Among the rows that it stored.
}
