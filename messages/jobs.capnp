@0xb2e8c54d07a9f3c1;
# Whole-graph jobs. Users' processes run the named jobs of this file, and servers run propagation.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";
using Propagation = import "propagation.capnp";
using Resources = import "resources.capnp";

struct JobRequest {
  union {
    survey @0 :Bool;
    # True first looks for devices, if the server has yet to.

    lease @1 :Resources.LeaseRequest;
    retired2 @2 :AnyPointer;
    retired3 @3 :AnyPointer;
    named @4 :NamedCall;
    propagation @5 :Propagation.PropagationCall;
  }
}

struct JobReply {
  union {
    survey @0 :Resources.Survey;
    grant @1 :Resources.Grant;
    task @2 :Propagation.TaskReport;
    spec @3 :JobSpec;
    state @4 :JobState;

    nextEntry @5 :UInt64;
    # For `tiles`: where to go on from, or 0 at the end.

    journal @6 :JournalState;
    opened @7 :Propagation.Opened;
  }
}

struct JobSpec $Common.copied {
  id @0 :UInt64;
  # Random. It tells a job from an earlier one of its name.

  version @1 :UInt64;

  from @2 :Int64;
  to @3 :Int64;
  step @4 :Int64;
  # Both ends are included.

  partitioner @5 :Text $Common.member("partitioning.kind");
  workers @6 :UInt64 $Common.member("partitioning.workers");
  taskSize @7 :UInt64 $Common.member("partitioning.size");
  taskSizeMin @8 :UInt64 $Common.member("partitioning.size_min");
  taskSizeMax @9 :UInt64 $Common.member("partitioning.size_max");

  rows @10 :UInt64;
  columns @11 :UInt64;
  isFloat64 @12 :Bool $Common.byHand;
  accumulate @13 :Bool;
  onConflict @14 :Text;
  memoryBytes @15 :UInt64;

  need @16 :List(Resources.Amount);
  bitstream @17 :Text;
  # What a worker leases for each task.

  leaseSeconds @18 :Float64 $Common.member("expiry_seconds");
  tries @19 :UInt32;

  hosts @20 :List(UInt32);
  # The ranks of the servers that keep its journal. One of them runs it at a time.
}

struct NamedCall {
  # To one of the job's hosts. Each may be sent again with no further effect. A host answers
  # not_ready while another runs the job, and takes it over if none does. It answers unknown_job if
  # the job has ended, and not_found if it has never heard of it.

  name @0 :Text;
  id @1 :UInt64;

  attempt @2 :UInt64;
  # One worker's try at one task. Random, and chosen by the worker.

  writes @20 :UInt64;
  # With `finish`: how many the attempt has made. It counts only if the job has had them all.

  union {
    attach @3 :Void;
    # Answered by the `spec`.

    # From the owner.
    create @4 :JobSpec;
    keep @5 :Void;
    advance @6 :Void;
    # Once every task is done, this merges some more of the result.

    cancel @7 :Void;
    close @8 :Void;

    # From a worker.
    take @9 :Text;
    # The worker's name.

    renew @10 :Void;
    write @11 :Write;
    finish @12 :Void;
    giveUp @13 :Text;
    # The cause. Empty hands the task back with no blame.

    # On the merged result.
    tiles @14 :UInt64;
    # From this entry on, as runtime/matrix/kept_matrix.hpp lays them out, in column 0.

    rows @15 :Void;
    # Those that column 0 lists (uint64).

    sums @16 :Void;
    # Sums of the rows that column 0 lists (uint64). Column 1 has where each sum's terms end
    # (uint32), and column 2 a weight for each term, in the job's type, or nothing.

    store @17 :Store;

    # About the journal. These two are answered by the `journal`, and take nothing over.
    locate @18 :Void;
    # An id of 0 stands for any job of this name.

    copy @19 :Copy;
  }

  struct Store {
    # Send these rows to the servers as a piece of a write. Column 1 has their nodes' keys, or
    # nothing if row i belongs to node i.

    piece @0 :Propagation.PieceOrder;
    first @1 :UInt64;
    count @2 :UInt64;

    nodeType @3 :Text;
    # Empty for the write's only one.
  }

  struct Copy {
    # From the host that runs a job to the others: column 0 is its journal from `offset` on.

    term @0 :UInt64;
    offset @1 :UInt64;
  }

  struct Write {
    # Column 0 lists rows (uint64), and column 1 has `columns` values for each, in the job's type.
    # If `columns` is 0 it has one, and column 2 lists each value's column (uint64).

    number @0 :UInt64;
    # Counts an attempt's writes from 0.

    firstColumn @1 :UInt64;
    columns @2 :UInt64;
  }
}

struct JournalState $Common.copied {
  term @0 :UInt64;
  # Grows each time that a host takes the job over.

  bytes @1 :UInt64;
  isRunning @2 :Bool;
  # Whether this host runs the job.
}

struct JobState $Common.copied {
  state @0 :Text;
  # "running", "merging" or "done". A job that has failed answers with its error instead.

  iterations @1 :UInt64;
  iterationsDone @2 :UInt64;
  running @3 :UInt64;
  retries @4 :UInt64;

  nonzeros @5 :UInt64 $Common.byHand;
  # Of the result, once the job is done.

  holdsTask @6 :Bool $Common.byHand;
  # Whether the request's attempt is running. After `finish`, whether it counted.

  task @7 :UInt64 $Common.byHand;
  first @8 :UInt64 $Common.byHand;
  count @9 :UInt64 $Common.byHand;
  # The task's iterations, by their place in the loop.
}

struct MergeStep $Common.copied {
  # To a merger: keep these pieces, whose values are the columns beside it, and combine the next of
  # your tiles that are below `until`. Answered by a MergedTiles.

  until @0 :UInt64;
  pieces @1 :List(Piece);

  struct Piece $Common.copied {
    # Some of one worker's values for one tile. runtime/matrix/piece.hpp has the details.

    head @0 :Head;
    bytes @1 :Int32;
    # Its column.
  }

  struct Head $Common.copied {
    tile @0 :UInt64;
    source @1 :UInt64;
    sequence @2 :UInt64;

    row @3 :UInt64 $Common.member("window.row");
    column @4 :UInt64 $Common.member("window.column");
    rows @5 :UInt64 $Common.member("window.rows");
    columns @6 :UInt64 $Common.member("window.columns");
    # Its window within the tile.

    cells @7 :UInt64;

    form @8 :UInt8;
    # 0 for sparse cells, 1 for dense float32 and 2 for dense float64.

    isReference @9 :Bool;
    # Its column only says where the values are.

    bytes @10 :UInt64;
  }
}

struct MergedTiles $Common.copied {
  # From a merger. Each tile's bytes, as the target encodes them, are a column beside it.

  tiles @0 :List(Tile);

  struct Tile $Common.copied {
    number @0 :UInt64;
    nonzeros @1 :UInt64;
    bytes @2 :Int32;
  }

  reached @1 :UInt64;
  # It has now given all its tiles below this that are not empty.

  stagedBytes @2 :UInt64;
}
