@0xd66165708c0fd53d;
# A record of the write log: one small write, as runtime/writes/write.hpp describes it.
# Columns are little-endian arrays.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::stored");

using Schema = import "manifest.capnp".Schema;

struct LoggedWrite {
  schema @0 :Schema;
  # The types and features that it uses. The lists below match them.

  nodes @1 :List(NodeChanges);
  edges @2 :List(EdgeChanges);

  renames @3 :List(Rename);
  # They come after its other changes.

  struct Rename {
    type @0 :Text;
    feature @1 :Text;
    name @2 :Text;
  }
}

struct RowRun {
  starts @0 :List(UInt32);
  keys @1 :Data;
  values @2 :Data;
  offsets @3 :Data;

  unsets @4 :Bool;
  # Of a feature of nodes: the keys lose their values, and the run has none.

  hasEdgeIds @5 :Bool;
  # Of a feature of edges: the keys are ids, and not places among the write's own edges.
}

struct EdgeRun {
  starts @0 :List(UInt32);
  firstEdge @1 :UInt64;
  arrivals @2 :Data;

  owners @3 :Data;
  neighbors @4 :Data;
  # 4 or 8 bytes for each 2 of `arrivals`.

  weights @5 :Data;
  times @6 :Data;
}

struct NodeChanges {
  cleared @0 :Bool;
  removed @1 :List(UInt64);
  created @2 :List(RowRun);
  stringIds @3 :List(RowRun);
  features @4 :List(List(RowRun));
  droppedFeatures @5 :List(Text);

  expires @6 :Bool;
  expiredBefore @7 :Int64;
  timeFeature @8 :Text;
  # If it expires, nodes whose feature is earlier are removed.

  onlyUpdates @9 :Bool;
  # It creates no node, and drops the rows of unknown ones.

  tableUse @10 :UInt8;
  # 1 if a load of tables has read this one, and 2 if it changes it too. The write is refused unless
  # the table still has the revision that `schema` gives. With 2, its categories replace the table's.
  # 3 if another write sets or drops a column of categories, which only raises the revision.
}

struct EdgeChanges {
  cleared @0 :Bool;

  removed @1 :List(UInt64);
  # Source and destination in turn.

  count @2 :UInt64;
  incoming @3 :List(EdgeRun);
  outgoing @4 :List(EdgeRun);
  features @5 :List(List(RowRun));
  droppedFeatures @6 :List(Text);

  expires @7 :Bool;
  expiredBefore @8 :Int64;
  # If it expires, earlier edges are removed.
}
