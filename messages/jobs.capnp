@0xb2e8c54d07a9f3c1;
# Whole-graph jobs: propagation, which servers run, and named jobs, which users' processes run.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";
using Resources = import "resources.capnp";

struct JobRequest {
  union {
    survey @0 :Bool;
    # True first looks for devices, if the server has yet to.

    lease @1 :Resources.LeaseRequest;
    table @2 :TablePiece;
    hop @3 :HopTask;
    named @4 :NamedCall;
  }
}

struct JobReply {
  union {
    survey @0 :Resources.Survey;
    grant @1 :Resources.Grant;
    hop @2 :HopResult;
    spec @3 :JobSpec;
    state @4 :JobState;

    nextEntry @5 :UInt64;
    # For `tiles`: where to go on from, or 0 at the end.
  }
}

struct TablePiece {
  # The next rows of a hop's input. The columns are their keys in rising order (uint64), their scales
  # (or none) and their values. With no columns, it keeps the table for another minute.

  id @0 :UInt64;
  rows @1 :UInt64;
  # In the whole table.

  first @2 :UInt64;
  drop @3 :Bool;
}

struct HopTask $Common.copied {
  # Sums the input's rows over the incoming edges of the keys in column 0, which the server holds.
  # Answered by a row for each key in column 0.

  job @0 :Text;
  version @1 :UInt64;
  edgeType @2 :UInt32;

  table @3 :UInt64;
  # A server that lacks it answers not_found. 0 asks for each key's in-degree instead (uint64).

  feature @4 :Int32 = -1;
  # If not -1, the table has no values, and the server reads this feature in place.

  width @5 :UInt32;
  isFloat64 @6 :Bool $Common.byHand;

  norm @7 :Norm;
  enum Norm {
    gcn @0;
    mean @1;
    sum @2;
  }

  device @8 :Device;
  enum Device {
    cpu @0;
    faster @1;
    # Whichever has been measured to be faster.

    opencl @2;
    fpga @3;
  }
}

struct HopResult $Common.copied {
  ranOn @0 :Text;
  warnings @1 :List(Text);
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
}

struct NamedCall {
  # To the leader. Each may be sent again with no further effect.

  name @0 :Text;
  id @1 :UInt64;

  attempt @2 :UInt64;
  # One worker's try at one task. Random, and chosen by the worker.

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
