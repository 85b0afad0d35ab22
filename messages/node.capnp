@0xef3036ccce1e5a9d;
# One node with its features, for a program to keep or to pass on.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct Node {
  id :union {
    int64 @0 :Int64;
    uint64 @1 :UInt64;
    string @2 :Data;
  }

  features @3 :List(Value);
  # Only those that are set.

  struct Value {
    name @0 :Text;

    dtype @1 :Text;
    # NumPy's name, or "string".

    shape @2 :List(UInt64);

    bytes @3 :Data;
    # The elements in C order, little-endian; or a string's UTF-8.
  }
}
