@0xac966c73451f5ed7;
# Messages that many actors use.
#
# To change any schema in this folder, append fields. Keep ordinals, types and defaults.
# Inside one process, snapshots and large buffers ride beside a message by reference;
# actors/interfaces.hpp says which.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct Error {
  # The answer to any request that fails.

  code @0 :Text;
  # Stable, for programs. docs/errors.md lists the codes.

  message @1 :Text;
  # For people: place, cause and remedy.
}

struct Version {
  # Names one version of the graph. The answer to every write.

  version @0 :UInt64;
  # 0 is the empty graph, and each write adds 1.
}
