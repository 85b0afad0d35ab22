@0xb3527f1328383e20;
# The manifest of a graph directory: one version's schema, and where its columns are.
# docs/storage.md describes the files; runtime/graph/ describes each column.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::stored");

struct Manifest {
  version @0 :UInt64;
  schema @1 :Schema;
  partitions @2 :List(Partition);
  segments @3 :List(Segment);

  nextSegmentId @4 :UInt64;
  # Ids are never reused, so a name always means the same bytes.

  token @5 :UInt64;
  # In `manifest.prepared`: the attempt to commit a load that it was built for.

  tag @6 :Text;
  # In a `.tag` file: its name.
}

struct Schema {
  nodeTypes @0 :List(NodeType);
  edgeTypes @1 :List(EdgeType);

  timeDigits @2 :Int8 = -1;
  # Dates count units of 10^-digits seconds since 1970. -1 until the graph has one.

  edgesAreDates @3 :Bool;
  # The edges' own times count that unit.

  hasLatestNumber @4 :Bool;
  latestNumber @5 :Int64;
  # The greatest of the edges' times that were given as numbers.
}

struct Feature {
  name @0 :Text;

  dtype @1 :Text;
  # NumPy's name, "bfloat16" or "string".

  shape @2 :List(UInt64);

  isDate @3 :Bool;
  # One int64, in the schema's unit.

  isRounded @4 :Bool;
  # Some date lost a fraction of that unit.

  mayBeTime @5 :Bool;
  # It came with dates, so a temporal sample does not pass over its type unasked.

  isInt8 @6 :Bool;
  # Each row is stored as a float32 scale, and then an int8 for each value.

  kind @7 :Text;
  # Of a table's column, such as "numerical". Empty for any other feature.

  categories @8 :List(Text);
  # Strings of the kind "categorical" are stored as int16 places in this list.
}

struct NodeType {
  name @0 :Text;

  idKind @1 :Text;
  # "int64", "uint64" or "string".

  features @2 :List(Feature);

  table @3 :TableSpec;
  # Absent unless it was loaded as a table.

  revision @4 :UInt64;
}

struct TableSpec {
  # As runtime/graph/table_spec.hpp describes it.

  key @0 :List(Text);
  links @1 :List(ForeignKey);
  time @2 :Text;
  ignored @3 :List(Text);
  nextRow @4 :UInt64;
  columnsHash @5 :UInt64;

  struct ForeignKey {
    column @0 :Text;
    parent @1 :Text;
  }
}

struct EdgeType {
  name @0 :Text;
  # Source, relation and destination, joined by colons.

  weighted @1 :Bool;
  timed @2 :Bool;
  nextEdgeId @3 :UInt64;
  features @4 :List(Feature);

  undirected @5 :Bool;
  # Writes keep the reverse of each edge.

  isLink @6 :Bool;
  # It is one direction of a table's foreign key.
}

struct Segment {
  id @0 :UInt64;
  bytes @1 :UInt64;

  layout @2 :UInt8 = 1;
  # 1 has a checksum for each 64 KiB of a column, and 2 for each 4 KiB.

  columns @3 :UInt64;
  # In layout 2: how many were written. Padding may hide one that is no longer used.
}

struct Extent {
  # Where a column is. Absent for an empty column.

  segment @0 :UInt64;
  offset @1 :UInt64;
  bytes @2 :UInt64;
}

struct KeyIndex {
  count @0 :UInt32;
  rows @1 :UInt32;
  minKey @2 :UInt64;
  maxKey @3 :UInt64;
  present @4 :Extent;
  keys @5 :Extent;
  slots @6 :Extent;
}

struct FeatureTable {
  index @0 :KeyIndex;
  values @1 :Extent;
  offsets @2 :Extent;
}

struct Layer {
  # As runtime/graph/layer.hpp describes it.

  index @0 :KeyIndex;
  offsets @1 :Extent;
  neighbors @2 :Extent;
  wideNeighbors @3 :Bool;
  edgeIds @4 :Extent;
  wideEdgeIds @5 :Bool;
  times @6 :Extent;
  weights @7 :Extent;
  maxWeights @8 :Extent;
  weightSums @9 :Extent;
  weightSum @10 :Float64;

  hasNegativeWeight @11 :Bool;
  # Before format 6, in place of `negativeWeights`. The fields below came with it.

  values @12 :Extent;
  dead @13 :KeyIndex;
  holeOffsets @14 :Extent;
  holes @15 :Extent;
  minTime @16 :Int64 = -0x8000000000000000;
  maxTime @17 :Int64 = 0x7fffffffffffffff;
  expiredBefore @18 :Int64 = -0x8000000000000000;
  count @19 :UInt64;
  minKey @20 :UInt64;
  maxKey @21 :UInt64;
  negativeWeights @22 :UInt64;
  insertOffsets @23 :Extent;
  inserts @24 :Extent;

  edgeIdBits @25 :UInt8 = 32;
  # For each edge id. Before format 9, `wideEdgeIds` meant 64.
}

struct Table {
  kind @0 :UInt8;
  # 0 nodes, 1 string ids, 2 a feature of nodes, 3 incoming lists, 4 outgoing lists, 5 a feature of
  # edges.

  type @1 :UInt16;
  feature @2 :UInt16;
  # Places in the schema.

  layers @3 :List(Layer);
  # Oldest first.
}

struct Partition {
  tables @2 :List(Table);
  # Those that are not empty.

  isAbsent @3 :Bool;
  # Other servers hold it. Before format 10, only the server's layout told that.

  nodes @0 :List(NodeTables);
  edges @1 :List(EdgeTables);
  # Before format 6: one layer of every table, laid out like the schema.

  struct NodeTables {
    index @0 :KeyIndex;
    stringIds @1 :FeatureTable;
    features @2 :List(FeatureTable);
  }

  struct EdgeTables {
    incoming @0 :Layer;
    outgoing @1 :Layer;
    features @2 :List(FeatureTable);
  }
}
