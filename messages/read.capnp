@0xb46503d9ead4c502;
# Requests to readers. Each names the version that it reads, changes nothing and is safe to retry.
# An empty type name stands for the only type that fits.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

# plain_structs.cpp makes the C++ structs of runtime/sampling/query.hpp from these marks.

annotation plain(struct, enum) :Text;
# The name of its C++ type.

annotation plainType(field) :Text;
# A type of our own, with functions write_NAME and read_NAME.

annotation plainDefault(field) :Text;
# In C++, where that differs from the wire's.

annotation optional(field) :Void;
annotation wireOnly(field) :Void;

struct Fill {
  # What an unset feature reads as.

  union {
    refuse @0 :Void;
    # Fail the request.

    integer @1 :Int64;
    real @2 :Float64;
    # String features read as empty under either.

    text @3 :Text;
  }
}

struct NamedFill $plain("NamedFill") {
  feature @0 :Text;
  fill @1 :Fill $plainType("Fill");
}

struct SampleOptions $plain("SampleOptions") {
  # How to sample around any set of seeds.

  seedType @0 :Text;

  fanout @1 :List(Int32);
  # For each hop from the seeds, the most incoming edges a node gives: -1 all, 0 none.

  fanoutByType @2 :List(TypeFanout);
  # Replaces `fanout` for these edge types.

  struct TypeFanout $plain("TypeFanout") {
    edgeType @0 :Text;
    fanout @1 :List(Int32);
  }

  weighted @3 :Bool;
  replace @4 :Bool;

  features @5 :List(Text);
  edgeFeatures @6 :List(Text);
  # Fetched for every type that has them. Here and in FeaturesRequest, "x_num", "x_cat" and "x_date"
  # name all of a table's columns of one kind, as a matrix that needs no fill.

  fill @7 :Fill $plainType("Fill");
  edgeIds @8 :Bool;
  edgeWeights @9 :Bool;

  stringIds @10 :Bool $plainDefault("true");
  # Also return the ids of nodes whose ids are strings.

  edgeTimes @11 :Bool;
  subgraph @12 :Subgraph;

  enum Subgraph $plain("Subgraph") {
    directional @0;
    # The edges that were sampled.

    bidirectional @1;
    # Those and their reverses, each pair once.

    induced @2;
    # Every edge between the nodes that were sampled; if disjoint, between those of each tree.
  }

  disjoint @13 :Bool;
  # Each seed grows a tree of its own, with its own copy of each node. `time` implies it.

  time @14 :Time $optional;
  # If present, a tree takes nothing that is later than its seed's time.

  struct Time $plain("TimeOptions") {
    ofEdges @0 :Bool = true;
    # Judge by the times that the edges were written with.

    feature @1 :Text;
    # An integer feature of nodes, or of edges, that holds times. Without `ofEdges` it is what is
    # judged. Either way, one of nodes limits the negatives, and gives seeds their default time.

    last @2 :Bool;
    # Take the latest edges instead of uniform ones.

    timeless @3 :List(Text);
    # Node and edge types whose dates are no reason to refuse the sample when it does not use them.
  }

  links @15 :Links $optional;
  # If present, the seeds are the ends of links, and `seedType` is not used.

  struct Links $plain("LinkOptions") {
    edgeType @0 :Text;
    # Between two tables, it need not be a type of the graph.

    negatives @1 :Negatives;

    amount @2 :Float64 = 1;
    # Negatives for each link; the product is rounded up. A whole number for triplets.

    strict @3 :Bool;
    # No negative is an edge of the type, or one of the batch's links.

    exclude @4 :Bool;
    # Leave the batch's links, and their reverses, out of the sample.

    reverseType @5 :Text;
    # Where the reverses are, if not where PyG's conventions say.

    existing @6 :Bool;
    # A negative's nodes each have an edge by its link's time, unless they have times of their own.

    historical @7 :Float64;
    # This share of the negatives keep their link's source, and take one of its earlier destinations.
  }

  enum Negatives $plain("Negatives") {
    none @0;
    binary @1;
    # Random pairs.

    triplet @2;
    # Random destinations for the links' sources.
  }

  fillByFeature @16 :List(NamedFill);
  # Replaces `fill` for these features.

  layerwise @17 :Bool;
  # HGT's sampling: a fanout is how many nodes of a type a hop adds in all, and `fanoutByType` names
  # node types. The batch has the edges among its nodes.
}

struct Window $plain("TimeWindow") {
  # Which edges a read sees, for each of its keys. Both ends are included. `since` may be empty,
  # and so may both.

  until @0 :List(Int64);
  since @1 :List(Int64);

  timeless @2 :List(Text);
  # As in SampleOptions.Time.
}

struct BatchKey $plain("BatchKey") {
  # With the graph and the options, these three fix every draw. Zero is a seed like any other.

  seed @0 :UInt64;
  epoch @1 :UInt64;
  batch @2 :UInt64;
}

struct SampleRequest $plain("SampleQuery") {
  # From a client or a loader. Answered by a Version, with the batch beside it.

  version @0 :UInt64 $wireOnly;
  options @1 :SampleOptions;

  seeds @2 :List(UInt64);
  # Keys. A repeat is kept; an unknown key is an error.

  key @3 :BatchKey;

  times @4 :List(Int64);
  # With `options.time`, one for each seed.

  destinations @5 :List(UInt64);
  # With `options.links`, one for each seed, which is then a link's source.

  sourcePool @6 :List(UInt64);
  destinationPool @7 :List(UInt64);
  # If not empty, negatives are taken from these in turn, and drawn from them again if they will
  # not do. Otherwise they are uniform over the node type.

  since @8 :List(Int64);
  # None, or one for each of `times`: its tree takes nothing that is earlier.
}

struct NeighborsRequest $plain("NeighborsQuery") {
  # One hop, answered for each key in turn. An unknown key has no neighbours.

  version @0 :UInt64 $wireOnly;
  edgeType @1 :Text;
  keys @2 :List(UInt64);

  fanout @3 :Int32 = -1;

  outgoing @4 :Bool;
  # False follows incoming edges.

  weighted @5 :Bool;
  replace @6 :Bool;
  seed @7 :UInt64;
  window @8 :Window;
}

struct EdgesRequest $plain("EdgesQuery") {
  # Answered by `keys`: each key's degree (uint64). An unknown key has no edges.

  version @0 :UInt64 $wireOnly;
  edgeType @1 :Text;
  keys @2 :List(UInt64);
  outgoing @3 :Bool;
  window @4 :Window;

  arePairs @5 :Bool;
  others @6 :List(UInt64);
  # For pairs, the answer is a byte for each key: 1 if the other is among its neighbours.
}

struct WalksRequest $plain("WalksQuery") {
  # One random walk from each start. Answered by two rows for each: "keys", the start and then
  # `length` more, and "steps", how many were taken. At a dead end a walk repeats its last key.

  version @0 :UInt64 $wireOnly;

  edgeTypes @1 :List(Text);
  # The type of each step, repeated as often as it takes.

  starts @2 :List(UInt64);
  length @3 :UInt32;
  outgoing @4 :Bool = true;
  weighted @5 :Bool;

  p @6 :Float64 = 1;
  q @7 :Float64 = 1;
  # node2vec's: a step back counts 1 / p, and one to a node that the last was not joined to, 1 / q.

  seed @8 :UInt64;
  window @9 :Window;
}

struct FeaturesRequest $plain("FeaturesQuery") {
  # Rows of features, in the order of `keys`. If `nodeType` names an edge type, they are edge ids.

  version @0 :UInt64 $wireOnly;
  nodeType @1 :Text;
  keys @2 :List(UInt64);
  names @3 :List(Text);
  fill @4 :Fill $plainType("Fill");

  fillByFeature @5 :List(NamedFill);
  # Replaces `fill` for these features.

  asStored @6 :Bool;
  # A feature that is stored as int8 comes as rows of uint8: a float32 scale, and then the values.
  # Categories come as their int16 codes, and a fill as -1.
}

struct StringIdsRequest $plain("StringIdsQuery") {
  # The string ids of keys. An unknown key gives an empty string, which is never an id.
  # An integer id comes in digits.

  version @0 :UInt64 $wireOnly;
  nodeType @1 :Text;
  keys @2 :List(UInt64);
}

struct NodesRequest $plain("NodesQuery") {
  # Keys at positions start, start + step, ... of a node type, in ascending order of id.
  # Here and in RandomNodesRequest, the name of an edge type means the sources of its edges.

  version @0 :UInt64 $wireOnly;
  nodeType @1 :Text;
  start @2 :UInt64;

  size @3 :UInt64 = 0xffffffffffffffff;
  # The most keys to return.

  step @4 :UInt64 = 1;

  server @5 :Int32 = -1 $plainType("std::optional<std::uint32_t>");
  # Only the partitions that are at home on this rank; -1 for all.

  anyOrder @6 :Bool;
  # Spares sorting. With this, or with a server, the order is by partition and then key.

  where @7 :List(Condition);
  # Only the nodes that meet all of these have positions.

  struct Condition $plain("Condition") {
    feature @0 :Text;

    values @1 :List(NamedFill);
    # It has one of these. Their names are not used.
  }
}

struct RandomNodesRequest $plain("RandomNodesQuery") {
  # Distinct keys, uniformly at random and in random order.

  version @0 :UInt64 $wireOnly;
  nodeType @1 :Text;

  count @2 :UInt64;
  # All of them if there are fewer.

  seed @3 :UInt64;
  server @4 :Int32 = -1 $plainType("std::optional<std::uint32_t>");
}
